package rank

import (
	"strings"
	"unicode"
	"unicode/utf8"

	"github.com/blevesearch/snowballstem"
	"github.com/blevesearch/snowballstem/english"
)

const (
	// longestStemmed spares the stemmer hashes and other runs of letters that are no words.
	longestStemmed = 32
	// rootLength is how many letters kindred words share where their stems differ, as finance and financial do.
	rootLength = 6
)

// Words splits a name into its words, in lower case: getHTMLPage2 and
// get-html-page-2 both give get, html, page and 2.
func Words(name string) []string {
	var words []string
	eachRun(name, func(run string) {
		eachPart(run, func(part string) { words = append(words, strings.ToLower(part)) })
	})
	return words
}

// Terms returns what an index matches text by: its words stemmed, without the
// commonest, and with Chinese, Japanese and Korean text in pairs of characters.
func Terms(text string) []string {
	var terms []string
	eachToken(text, func(token string) {
		if t := term(token); t != "" {
			terms = append(terms, t)
		}
	})
	return terms
}

// eachToken gives a word such as GitHub both whole and in parts, since a query may have either.
func eachToken(text string, yield func(string)) {
	eachRun(text, func(run string) {
		if first, _ := utf8.DecodeRuneInString(run); unspaced(first) {
			eachPair(run, yield)
			return
		}
		parts := 0
		eachPart(run, func(part string) {
			parts++
			yield(part)
		})
		if parts > 1 {
			yield(run)
		}
	})
}

// eachRun gives the runs of letters and digits, broken where unspaced script begins or ends.
func eachRun(text string, yield func(string)) {
	start, wasUnspaced := -1, false
	for i, r := range text {
		inWord := unicode.IsLetter(r) || unicode.IsDigit(r) || r >= utf8.RuneSelf && unicode.IsMark(r)
		isUnspaced := inWord && unspaced(r)
		if start >= 0 && (!inWord || isUnspaced != wasUnspaced) {
			yield(text[start:i])
			start = -1
		}
		if inWord && start < 0 {
			start, wasUnspaced = i, isUnspaced
		}
	}
	if start >= 0 {
		yield(text[start:])
	}
}

// eachPart breaks a run where its case changes, and round its numbers.
func eachPart(run string, yield func(string)) {
	start, previous := 0, rune(0)
	for i, r := range run {
		if i > 0 && startsPart(previous, r, run[i+utf8.RuneLen(r):]) {
			yield(run[start:i])
			start = i
		}
		previous = r
	}
	yield(run[start:])
}

func startsPart(previous, r rune, rest string) bool {
	if unicode.IsDigit(previous) != unicode.IsDigit(r) {
		return true
	}
	if !unicode.IsUpper(r) {
		return false
	}
	if !unicode.IsUpper(previous) {
		return true
	}
	// The last capital of HTMLPage starts a word, and that of URLs does not.
	next, size := utf8.DecodeRuneInString(rest)
	after, _ := utf8.DecodeRuneInString(rest[size:])
	return unicode.IsLower(next) && (next != 's' || unicode.IsLower(after))
}

// eachPair gives each character of a run and each two neighbours, as nothing marks its words.
func eachPair(run string, yield func(string)) {
	previous := -1
	for i, r := range run {
		end := i + utf8.RuneLen(r)
		yield(run[i:end])
		if previous >= 0 {
			yield(run[previous:end])
		}
		previous = i
	}
}

func unspaced(r rune) bool {
	return r >= 0xe00 && (r == 'ー' || unicode.In(r, unicode.Han, unicode.Hiragana, unicode.Katakana, unicode.Hangul, unicode.Thai))
}

// term returns a token's stem, or nothing for a word that tells no documents apart.
func term(token string) string {
	word := strings.ToLower(token)
	if stopWord(word) {
		return ""
	}
	if len(word) > longestStemmed {
		return word
	}
	env := snowballstem.NewEnv(word)
	english.Stem(env)
	return env.Current()
}

// formsOf returns the terms that share a stem's weight: itself and, if it is long, its root.
func formsOf(stem string) []string {
	switch {
	case stem == "":
		return nil
	case len(stem) < rootLength || strings.ContainsFunc(stem, func(r rune) bool { return r < 'a' || r > 'z' }):
		return []string{stem}
	}
	return []string{stem, stem[:rootLength] + "*"}
}

// stopWord knows the function words of English.
func stopWord(word string) bool {
	switch word {
	case "a", "an", "the", "this", "that", "these", "those", "s",
		"and", "or", "but", "if", "then", "than", "so", "as", "such", "also",
		"of", "to", "in", "on", "at", "by", "for", "from", "with", "into", "about",
		"is", "are", "was", "were", "be", "been", "being", "am", "do", "does", "did", "has", "have", "had",
		"can", "could", "will", "would", "should", "may", "might", "must", "please",
		"i", "me", "my", "we", "our", "you", "your", "it", "its", "they", "them", "their", "there",
		"what", "which", "when", "where", "how":
		return true
	}
	return false
}
