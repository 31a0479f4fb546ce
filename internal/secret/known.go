package secret

import (
	"encoding/base64"
	"encoding/json"
	"net/url"
	"slices"
	"strings"
	"unicode"

	"github.com/glovebox/glovebox/internal/config"
)

// AddConfig makes the secrets of every tenant known. Those of an earlier
// config stay known, as a server may still echo them.
func (r *Redactor) AddConfig(c *config.Config) {
	r.addURLs(c.Store)
	if c.Temporal != nil {
		r.Add(c.Temporal.APIKey)
	}
	if c.OPA != nil {
		r.addURLs(c.OPA.URL)
	}
	r.AddServers(c.Servers)
	for _, tenant := range c.Tenants {
		r.AddServers(tenant.Servers)
	}
}

// AddServers makes the secrets in some servers' settings known.
func (r *Redactor) AddServers(servers []config.Server) {
	for _, server := range servers {
		for name, value := range server.Env {
			r.addNamed(name, value)
		}
		for name, value := range server.Headers {
			r.addNamed(name, value)
		}
		r.addArguments(server.Args)
		r.addURLs(server.URL)
		r.Add(server.OAuth.ClientSecret)
	}
}

func (r *Redactor) addNamed(name, value string) {
	r.addURLs(value)
	// Some servers take all their headers in one variable, as a JSON object.
	var inner map[string]any
	_ = json.Unmarshal([]byte(value), &inner)
	for name, value := range inner {
		if text, ok := value.(string); ok {
			r.addNamed(name, text)
		}
	}
	parts := words(name)
	// MAX_TOKENS is a count.
	isCount := slices.Contains(parts, "tokens") && strings.Trim(value, "0123456789") == ""
	if isCount || !slices.ContainsFunc(parts, isSecretWord) {
		return
	}
	r.Add(value)
	scheme, credential, _ := strings.Cut(strings.TrimSpace(value), " ")
	credential = strings.TrimSpace(credential)
	switch scheme = strings.ToLower(scheme); {
	case scheme == "basic":
		pair, _ := base64.StdEncoding.DecodeString(credential)
		_, password, _ := strings.Cut(string(pair), ":")
		r.Add(password)
		r.Add(credential)
	case strings.EqualFold(name, "authorization"), slices.Contains([]string{"bearer", "token", "bot", "key", "apikey", "api-key"}, scheme):
		r.Add(credential)
	}
}

// addArguments knows "--api-key X", "--token=X", "API_KEY=X" and "Authorization: X".
func (r *Redactor) addArguments(args []string) {
	for i, arg := range args {
		r.addURLs(arg)
		name, value := arg, ""
		if at := strings.IndexAny(arg, "=:"); at >= 0 {
			name, value = arg[:at], arg[at+1:]
		} else if strings.HasPrefix(arg, "-") && i+1 < len(args) && !strings.HasPrefix(args[i+1], "-") {
			value = args[i+1]
		}
		// Only the last word counts here: --key-file names no secret.
		if parts := words(name); len(parts) > 0 && isSecretWord(parts[len(parts)-1]) {
			r.addNamed(name, value)
		}
	}
}

// addURLs finds the passwords of the URLs in text, and their parameters with secret names.
func (r *Redactor) addURLs(text string) {
	for _, rest := range strings.Split(text, "://")[1:] {
		if end := strings.IndexFunc(rest, unicode.IsSpace); end >= 0 {
			rest = rest[:end]
		}
		authority, _, _ := strings.Cut(rest, "/")
		if at := strings.LastIndexByte(authority, '@'); at >= 0 {
			if _, password, _ := strings.Cut(authority[:at], ":"); password != "" {
				r.addPassword(password)
			}
		}
		_, query, _ := strings.Cut(rest, "?")
		query, _, _ = strings.Cut(query, "#")
		for pair := range strings.SplitSeq(query, "&") {
			if name, value, _ := strings.Cut(pair, "="); slices.ContainsFunc(words(name), isSecretWord) {
				r.addEncoded(value)
			}
		}
	}
}

// addPassword hides a short password only where it stands in a URL, since
// hiding each "root" or "test" would wreck honest results.
func (r *Redactor) addPassword(password string) {
	r.addEncoded(password)
	if len(password) < minLength {
		r.add(newPattern(":"+password+"@", 1))
	}
}

func (r *Redactor) addEncoded(value string) {
	r.Add(value)
	if plain, err := url.PathUnescape(value); err == nil {
		r.Add(plain)
	}
}

// words splits a name at its punctuation and its camel humps, in lower case.
func words(name string) []string {
	var spaced strings.Builder
	previous := ' '
	for _, c := range name {
		if unicode.IsUpper(c) && unicode.IsLower(previous) {
			spaced.WriteByte(' ')
		}
		spaced.WriteRune(unicode.ToLower(c))
		previous = c
	}
	return strings.FieldsFunc(spaced.String(), func(c rune) bool { return !unicode.IsLetter(c) })
}

var (
	secretEndings = []string{"key", "token", "secret", "password", "auth", "authorization", "cookie", "passwd", "passphrase"}
	// plainWords only happen to end as a secret's name does.
	plainWords = []string{"monkey", "donkey", "turkey", "hockey", "jockey", "whiskey", "hotkey"}
)

// isSecretWord takes PGPASSWORD, AUTHKEY and TOKENS, but not MONKEY or AUTHOR.
func isSecretWord(word string) bool {
	word = strings.TrimSuffix(word, "s")
	return !slices.Contains(plainWords, word) &&
		slices.ContainsFunc(secretEndings, func(ending string) bool { return strings.HasSuffix(word, ending) })
}
