package console

import (
	"errors"
	"net/http"

	"github.com/glovebox/glovebox/internal/auth"
)

type signInPage struct {
	// Next is the page that the person asked for.
	Next    string
	Problem string
}

// admit lets a visit through if its cookie is good and, with may set, its role may do what the words say.
func (c *console) admit(may func(auth.Role) bool, words string, next handler) handler {
	return func(v *visit) (err error) {
		v.who, err = c.Auth.Identify(v.r)
		switch {
		case errors.Is(err, auth.ErrUnknown) && v.r.Method != http.MethodPost:
			return v.goTo(link("/", "next", v.r.URL.RequestURI()))
		case err != nil:
			return err
		case may != nil && !may(v.who.Role):
			return refuse(http.StatusForbidden, "The role %s may not %s.", v.who.Role, words)
		}
		return next(v)
	}
}

// front is the overview or, for a stranger, the way in.
func (c *console) front(v *visit) (err error) {
	next := ownPage(v.query("next"), "")
	v.who, err = c.Auth.Identify(v.r)
	switch {
	case errors.Is(err, auth.ErrUnknown):
		return c.show(v, page{Name: "sign-in", Title: "Sign in", Data: signInPage{Next: next}})
	case err != nil:
		return err
	case next != "":
		return v.goTo(next)
	}
	return c.overview(v)
}

func (c *console) signIn(v *visit) error {
	form := signInPage{Next: ownPage(v.field("next"), "")}
	_, err := c.Auth.SignIn(v.w, v.r, v.field("token"))
	switch {
	case errors.Is(err, auth.ErrExpired):
		form.Problem = "That token has expired."
	case errors.Is(err, auth.ErrUnknown):
		form.Problem = "That token is not known here, or it was revoked."
	case err != nil:
		return err
	default:
		return v.goTo(ownPage(form.Next, "/"))
	}
	return c.show(v, page{Name: "sign-in", Title: "Sign in", status: http.StatusUnauthorized, Still: true, Data: form})
}

func (c *console) signOut(v *visit) error {
	if err := c.Auth.SignOut(v.w, v.r); err != nil {
		return err
	}
	return v.goTo("/")
}
