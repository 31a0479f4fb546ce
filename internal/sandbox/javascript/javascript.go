// Package javascript is the guest that runs TypeScript and JavaScript: on the
// embedded QuickJS, or on the user's own Node.js.
//
// Go translates a script into one async function, inside the walls. The source
// in guest/ gives that function its globals and sees it to its end, in the same
// way on both engines.
package javascript

import (
	"embed"
	"fmt"
	"os"
	"runtime"
	"runtime/debug"
	"strconv"

	"github.com/glovebox/glovebox/internal/config"
)

//go:embed guest/*.js
var guestSource embed.FS

// moduleFunction wraps a file of guest/, and keeps its line numbers.
func moduleFunction(source []byte) string {
	return `(function (exports, require, host) {"use strict";` + string(source) + "\n})"
}

// Environment is for the Go runtime of the embedded guest, which must have it before Main.
// It puts off the first collection until after a short script: the package initialisers alone would bring one on.
func Environment() []string { return []string{"GOMAXPROCS=1", "GOGC=400"} }

// Main is the embedded guest. It expects to be confined already, with its
// scratch folder as the current one and its socket on descriptor 3. It never returns.
func Main() {
	// From the first collection on, litter is kept as small as usual, since it counts against the memory limit.
	runtime.AddCleanup(new(*byte), func(percent int) { debug.SetGCPercent(percent) }, 100)
	limits := config.DefaultLimits()
	err := serve(setting("GLOVEBOX_MEMORY_MB", limits.MemoryMb), setting("GLOVEBOX_MESSAGE_BYTES", limits.MessageBytes))
	fmt.Fprintln(os.Stderr, "the JavaScript guest failed:", err)
	os.Exit(1)
}

func setting(name string, fallback int) int {
	if n, err := strconv.Atoi(os.Getenv(name)); err == nil && n > 0 {
		return n
	}
	return fallback
}
