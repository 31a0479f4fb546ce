// Package service_test drives glovebox serve --http from outside.
package service_test

import (
	"encoding/json"
	"strings"
	"testing"

	"github.com/glovebox/glovebox/internal/testenv/rig"
)

type object = rig.Object

const (
	deletion = "tools.demo.delete_account(user='u')"
	// endless ends only when it is stopped.
	endless = "tools.demo.sleep(ms=600000)"
)

func TestMain(m *testing.M) { rig.Main(m) }

// start gives a parallel test a home and a service.
func start(t *testing.T, settings ...object) (*rig.Home, *rig.Service) {
	t.Helper()
	t.Parallel()
	home := rig.New(t, settings...)
	return home, home.Service()
}

// jsonLines reads text in which every line is a JSON object.
func jsonLines(t *testing.T, text string) (all []object) {
	t.Helper()
	for line := range strings.Lines(text) {
		var one object
		if err := json.Unmarshal([]byte(line), &one); err != nil && strings.HasSuffix(line, "\n") {
			t.Fatalf("%v in the line %q", err, line)
		}
		all = append(all, one)
	}
	return all
}

// lineWith returns the first line that has all of some fields, or nil.
func lineWith(lines []object, fields object) object {
	for _, line := range lines {
		fits := true
		for key, want := range fields {
			fits = fits && rig.JSON(line[key]) == rig.JSON(want)
		}
		if fits {
			return line
		}
	}
	return nil
}
