// Package javascript is the guest that runs TypeScript and JavaScript: on the
// embedded QuickJS, or on the user's own Node.js.
package javascript

import (
	"errors"
	"os"
)

// Main is the embedded guest. It expects to be confined already, with its
// scratch folder as the current one and its socket on descriptor 3. It never returns.
func Main() {
	os.Exit(1)
}

// NodeCommand returns the command that runs a guest on the given Node.js, and
// the paths that it must be able to read.
func NodeCommand(node, cacheDir string, memoryMB int) (argv, readPaths []string, err error) {
	return nil, nil, errors.ErrUnsupported
}
