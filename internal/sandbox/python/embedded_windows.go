package python

import "errors"

// Windows has no walls for Python, so its binary carries no interpreter.

func embeddedExecutable(string) string { return "" }

func unpackEmbedded(string, string) (string, error) { return "", errors.ErrUnsupported }
