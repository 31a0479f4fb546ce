//go:build linux

// Package adoption tests, through the built binary, how a person moves in: from a client, from another executor, and in an editor.
package adoption

import (
	"encoding/json"
	"os"
	"slices"
	"strings"
	"testing"

	"github.com/tailscale/hujson"
	"github.com/tidwall/gjson"

	"github.com/glovebox/glovebox/internal/testenv/rig"
)

func TestMain(m *testing.M) { rig.Main(m) }

type object = rig.Object

const ownConfig = "home/config.json"

// newUser returns a home with no config, whose folder is the user's home folder too.
func newUser(t *testing.T) *rig.Home {
	t.Helper()
	t.Parallel()
	h := rig.New(t)
	h.Env = append(h.Env, append(homeOnly(h), "XDG_CONFIG_HOME="+h.Path(".config"))...)
	must(t, os.Remove(h.Path(ownConfig)))
	return h
}

// homeOnly moves the home folder and keeps the cache, so that Python is unpacked once for all tests.
func homeOnly(h *rig.Home) []string {
	cache, err := os.UserCacheDir()
	must(h.T, err)
	return []string{"HOME=" + h.Dir, "XDG_CACHE_HOME=" + cache}
}

func must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func read(h *rig.Home, name string) string {
	h.T.Helper()
	text, err := os.ReadFile(h.Path(name))
	must(h.T, err)
	return string(text)
}

// holds fails the test unless a JSON file has a value at a path. In it, <home> stands for the home folder. An empty one stands for none.
func holds(h *rig.Home, name, path, want string) {
	h.T.Helper()
	text, err := hujson.Standardize([]byte(read(h, name)))
	must(h.T, err)
	var got, wanted any
	if found := gjson.GetBytes(text, path); found.Exists() {
		must(h.T, json.Unmarshal([]byte(found.Raw), &got))
	}
	if entry, ok := got.(object); ok {
		delete(entry, "importedFrom")
	}
	if want != "" {
		must(h.T, json.Unmarshal([]byte(strings.ReplaceAll(want, "<home>", h.Dir)), &wanted))
	}
	rig.Equal(h.T, got, wanted)
}

// upstream is the members of the test upstream's entry, in JSON.
func upstream(h *rig.Home) string { return strings.Trim(rig.JSON(h.Upstream()), "{}") }

// gives runs TypeScript from the command line, and checks what it prints.
func gives(h *rig.Home, code, want string) {
	h.T.Helper()
	rig.Equal(h.T, strings.TrimSpace(h.CLI(0, "run", "--language", "ts", "-c", code).Stdout), want)
}

func toolNames(c *rig.Client) (names []string) {
	for _, name := range gjson.GetBytes(c.Request("tools/list", object{}), "tools.#.name").Array() {
		names = append(names, name.Str)
	}
	slices.Sort(names)
	return names
}
