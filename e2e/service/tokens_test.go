package service_test

import (
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/glovebox/glovebox/internal/run"
	"github.com/glovebox/glovebox/internal/testenv/rig"
)

func TestTheFirstStartMakesATokenAndShowsItOnce(t *testing.T) {
	t.Parallel()
	home := rig.New(t)
	shown := func() string {
		text, _ := os.ReadFile(home.Path("stdout.log"))
		return strings.TrimSpace(string(text))
	}
	service := home.Service("GLOVEBOX_TOKEN=")
	token := shown()
	service.As("").Get("/v1/runs").Is(401)
	service.As("").With("X-Executor-Token", "").With("Authorization", "Bearer ").Get("/v1/runs").Is(401)
	service.As(token).Py("1").Gives("1")
	service.Stop()

	home.Listen(nil, "GLOVEBOX_TOKEN=").As(token).Get("/v1/runs").Is(200)
	rig.Equal(t, shown(), "")
	rig.Lacks(t, home.Log(), token)
	rig.Contains(t, home.CLI(0, "token", "list").Stdout, "admin", "first")
}

func TestTokensExpireAndAreRevokedOnEveryNode(t *testing.T) {
	home, service := start(t)
	other := home.Listen(nil)
	token, brief := home.Token("sales", "agent", "--name", "nightly", "--expires", "90d"), home.Token("sales", "agent", "--expires", "1ms")
	service.As(brief).Get("/v1/runs").Is(401, "expired")
	other.As(token).Get("/v1/runs").Is(200)
	waiting := service.As(token).Py(deletion)
	waiting.Waits(run.Approval)
	stream := service.As(token).Events(http.MethodGet, "/v1/runs/"+waiting.Run.ID+"/events", nil)

	listing := home.CLI(0, "token", "list").Stdout
	id := strings.Fields(strings.Split(listing, "\n")[1])[0]
	rig.Contains(t, listing, "nightly", "sales", "active", "expired")
	rig.Contains(t, home.CLI(0, "token", "revoke", id).Stdout, id)
	service.As(token).Get("/v1/runs").Is(401, "revoked")
	other.As(token).Get("/v1/runs").Is(401, "revoked")
	rig.Until(t, "the open stream ends", func() bool {
		select {
		case _, open := <-stream:
			return !open
		default:
			return false
		}
	})
	rig.Contains(t, home.CLI(0, "token", "list", "--json").Stdout, `"revoked"`)

	secret := token[strings.LastIndex(token, "_"):]
	files, _ := filepath.Glob(home.Path("home/*"))
	for _, file := range append(files, home.Path("stderr.log")) {
		if data, _ := os.ReadFile(file); strings.Contains(string(data), secret) {
			t.Errorf("%s holds a token", file)
		}
	}
}

func TestMistakesOnTheCommandLineAreNamed(t *testing.T) {
	home, service := start(t)
	for says, args := range map[string][]string{
		"agent, approver or admin": {"token", "create", "--role", "root"},
		"printable":                {"token", "create", "--tenant", "a\nb"},
		"in the future":            {"token", "create", "--expires", "2001-01-01"},
		"token list":               {"token", "revoke", "t_none"},
		"takes an address":         {"serve", "--http", ""},
		"a free address":           {"serve", "--http", strings.TrimPrefix(service.URL, "http://")},
	} {
		rig.Contains(t, home.CLI(2, args...).Stderr, says)
	}
}
