// Glovebox lets an AI agent write a script instead of making tool calls one at a time.
package main

import (
	"os"

	"github.com/glovebox/glovebox/internal/cli"
)

func main() { os.Exit(cli.Main(os.Args[1:])) }
