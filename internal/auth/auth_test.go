package auth

import (
	"errors"
	"net/http"
	"net/http/httptest"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/glovebox/glovebox/internal/store"
	"github.com/glovebox/glovebox/internal/testenv"
)

const page = "http://example.com"

func TestInBothStores(t *testing.T) {
	for name, test := range map[string]func(*testing.T, *store.Store){
		"a cookie stands for its token on the service's own pages": testCookie,
		"a cookie ends": testCookieEnds,
		"nodes that start together make one first token": testFirstToken,
	} {
		t.Run("SQLite: "+name, func(t *testing.T) { test(t, open(t, "")) })
		t.Run("PostgreSQL: "+name, func(t *testing.T) {
			t.Parallel()
			test(t, open(t, testenv.StartPostgres(t).NewDatabase(t)))
		})
	}
}

func open(t testing.TB, url string) *store.Store {
	s, err := store.Open(t.Context(), store.Options{URL: url, Dir: t.TempDir()})
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = s.Close() })
	return s
}

func create(t testing.TB, in *store.Store, expires time.Time) (secret, id string) {
	secret, id, err := Create(t.Context(), in, Grant{Tenant: "sales", Role: Approver, Name: "desk", Expires: expires})
	if err != nil {
		t.Fatal(err)
	}
	return secret, id
}

func signIn(t *testing.T, v *Verifier, token string) *http.Cookie {
	t.Helper()
	w := httptest.NewRecorder()
	if _, err := v.SignIn(w, httptest.NewRequest(http.MethodPost, page, nil), token); err != nil {
		t.Fatal(err)
	}
	cookie, err := http.ParseSetCookie(w.Header().Get("Set-Cookie"))
	if err != nil {
		t.Fatal(err)
	}
	return cookie
}

func request(method, origin string, cookie *http.Cookie) *http.Request {
	r := httptest.NewRequest(method, page, nil)
	r.Header.Set("Origin", origin)
	r.AddCookie(cookie)
	return r
}

func want(t *testing.T, v *Verifier, r *http.Request, want error) {
	t.Helper()
	if _, err := v.Identify(r); !errors.Is(err, want) {
		t.Errorf("%s from %q: got %v, want %v", r.Method, r.Header.Get("Origin"), err, want)
	}
}

func testCookie(t *testing.T, in *store.Store) {
	v, otherNode := New(Options{Store: in}), New(Options{Store: in})
	token, id := create(t, in, time.Now().Add(time.Hour))
	cookie := signIn(t, v, token)
	if !cookie.HttpOnly || cookie.SameSite != http.SameSiteStrictMode || cookie.MaxAge > 3600 || cookie.Value == token {
		t.Errorf("the cookie is %v", cookie)
	}
	who, err := otherNode.Identify(request(http.MethodGet, "", cookie))
	if who.Expires = (time.Time{}); err != nil || who != (Identity{Tenant: "sales", Role: Approver, TokenID: id, Name: "desk"}) {
		t.Errorf("got %+v, %v", who, err)
	}
	want(t, v, request(http.MethodPost, page, cookie), nil)
	for _, origin := range []string{"", "null", page + ":81", "http://other.example"} {
		want(t, v, request(http.MethodPost, origin, cookie), ErrNoRole)
	}
	for _, value := range []string{token, cookie.Value + "a", "", "gbx__"} {
		want(t, v, request(http.MethodGet, "", &http.Cookie{Name: CookieName, Value: value}), ErrUnknown)
	}
	if _, err := v.Verify(t.Context(), cookie.Value); !errors.Is(err, ErrUnknown) {
		t.Errorf("a cookie was taken as a token: %v", err)
	}
	if tokens, _ := in.Tokens(t.Context()); len(tokens) != 1 {
		t.Errorf("the tokens are %v", tokens)
	}
}

func testCookieEnds(t *testing.T, in *store.Store) {
	withVariable := func(value string) *Verifier {
		return New(Options{Store: in, Getenv: func(name string) string { return map[string]string{AdminVariable: value}[name] }})
	}
	v := withVariable("the old value")
	token, id := create(t, in, time.Time{})
	get := func(cookie *http.Cookie) *http.Request { return request(http.MethodGet, "", cookie) }

	first, second := signIn(t, v, token), signIn(t, v, token)
	if err := v.SignOut(httptest.NewRecorder(), request(http.MethodPost, page, second)); err != nil {
		t.Fatal(err)
	}
	want(t, v, get(second), ErrUnknown)
	want(t, v, get(first), nil)

	var last *http.Cookie
	for range 60 {
		last = signIn(t, v, token)
	}
	want(t, v, get(first), ErrUnknown)
	want(t, v, get(last), nil)
	if _, err := Revoke(t.Context(), in, id, "a test"); err != nil {
		t.Fatal(err)
	}
	want(t, v, get(last), ErrUnknown)

	fixed := signIn(t, v, "the old value")
	want(t, withVariable("the old value"), get(fixed), nil)
	want(t, withVariable("a new value"), get(fixed), ErrUnknown)
	want(t, withVariable(""), get(fixed), ErrUnknown)
}

func testFirstToken(t *testing.T, in *store.Store) {
	var made atomic.Int64
	var nodes sync.WaitGroup
	for range 8 {
		nodes.Go(func() {
			if token, err := New(Options{Store: in}).FirstToken(t.Context()); err != nil {
				t.Error(err)
			} else if token != "" {
				made.Add(1)
			}
		})
	}
	if nodes.Wait(); made.Load() != 1 {
		t.Errorf("%d tokens were made", made.Load())
	}
}

func FuzzOnlyTheWholeTokenIsTaken(f *testing.F) {
	in := open(f, "")
	v := New(Options{Store: in})
	token, _ := create(f, in, time.Time{})
	for kept := range len(token) + 1 {
		f.Add(uint8(kept), "")
		f.Add(uint8(kept), "_\x00\xff")
	}
	f.Fuzz(func(t *testing.T, kept uint8, rest string) {
		sent := token[:min(int(kept), len(token))] + rest
		if _, err := v.Verify(t.Context(), sent); sent == token && err != nil || sent != token && !errors.Is(err, ErrUnknown) {
			t.Errorf("%q: %v", sent, err)
		}
	})
}
