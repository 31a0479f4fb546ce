package cli

import (
	"github.com/modelcontextprotocol/go-sdk/mcp"
	"github.com/spf13/cobra"

	"github.com/glovebox/glovebox/internal/config"
	"github.com/glovebox/glovebox/internal/mock"
)

func (a *app) mockCommand() *cobra.Command {
	return &cobra.Command{
		Use: "mock FILE", Short: "Serves canned tools over MCP on stdio, to test scripts against", Args: takes(1, 1),
		Long: `Serves canned tools over MCP on stdio, to test scripts against. FILE holds
MCP tool definitions, and what each tool returns:

  {"tools": [{"name": "add", "inputSchema": {"type": "object"}}], "replies": {"add": {"sum": 42}}}

A tool with no reply returns its arguments. A reply that is an MCP result, such
as {"content": [{"type": "text", "text": "no"}], "isError": true}, is sent as it is.
Name it in a config as {"command": "glovebox", "args": ["mock", FILE]}.`,
		RunE: func(command *cobra.Command, args []string) error {
			text, err := readText(args[0])
			if err == nil {
				err = config.CheckSyntax(args[0], text)
			}
			if err != nil {
				return usage(err)
			}
			server, err := mock.New(text, version())
			if err != nil {
				return usagef("%s: %w", args[0], err)
			}
			return server.Run(command.Context(), &mcp.StdioTransport{})
		},
	}
}
