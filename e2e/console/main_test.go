// Package console tests the web console of the built binary, over HTTP and in a real browser.
package console

import (
	"net/http"
	"net/url"
	"testing"

	"github.com/glovebox/glovebox/internal/testenv/rig"
)

func TestMain(m *testing.M) { rig.Main(m) }

const deleteAccount = `tools.demo.delete_account(user="ada")`

// visitor sends what a browser on the console's own pages sends, with no token, and follows no redirect.
func visitor(s *rig.Service) *rig.Service {
	v := s.As("").With("Origin", s.URL).With("Content-Type", "application/x-www-form-urlencoded")
	client := *s.Client
	client.CheckRedirect = func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse }
	v.Client = &client
	return v
}

func cookieFor(s *rig.Service, token string) *http.Cookie {
	s.T.Helper()
	reply := visitor(s).Post("/console/sign-in", form("token", token)).Is(http.StatusSeeOther)
	cookie, err := http.ParseSetCookie(reply.Header.Get("Set-Cookie"))
	if err != nil {
		s.T.Fatal(err)
	}
	return cookie
}

func holding(s *rig.Service, cookie *http.Cookie) *rig.Service {
	return visitor(s).With("Cookie", cookie.Name+"="+cookie.Value)
}

func signedIn(s *rig.Service, token string) *rig.Service {
	s.T.Helper()
	return holding(s, cookieFor(s, token))
}

func form(pairs ...string) string {
	values := url.Values{}
	for i := 0; i < len(pairs); i += 2 {
		values.Add(pairs[i], pairs[i+1])
	}
	return values.Encode()
}
