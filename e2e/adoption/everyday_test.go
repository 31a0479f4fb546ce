//go:build linux

package adoption

import (
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/glovebox/glovebox/internal/run"
	"github.com/glovebox/glovebox/internal/testenv"
	"github.com/glovebox/glovebox/internal/testenv/rig"
)

func TestTypesCatchAWrongArgument(t *testing.T) {
	t.Parallel()
	h := rig.New(t)
	rig.Contains(t, h.CLI(0, "types", "out").Stdout, "tools.d.ts", "tools.pyi")
	check := func(t *testing.T, program string, args ...string) {
		command := exec.Command(program, args...)
		command.Dir = h.Path("out")
		if out, err := command.CombinedOutput(); err != nil {
			t.Fatalf("%v\n%s", err, out)
		}
	}
	// Each checker fails on an expected error that does not come.
	t.Run("tsc", func(t *testing.T) {
		tsc := filepath.Join(testenv.Root(), "node_modules", ".bin", "tsc")
		if _, err := os.Stat(tsc); err != nil {
			testenv.Missing(t, "this test needs tsc: run npm ci")
		}
		h.Write("out/use.ts", "export async function f() {\n await tools.demo.add({a: 1, b: 2});\n // @ts-expect-error\n await tools.demo.add({a: '1', b: 2});\n}\n")
		check(t, tsc, "--noEmit", "--strict", "--target", "es2022", "tools.d.ts", "use.ts")
	})
	t.Run("mypy", func(t *testing.T) {
		h.Write("out/use.py", "from tools import tools\ntools.demo.add(a=1, b=2)\ntools.demo.add(a='1', b=2)  # type: ignore\n")
		check(t, testenv.Program(t, "mypy"), "--strict", "use.py")
	})
}

func TestMock(t *testing.T) {
	t.Parallel()
	h := rig.New(t)
	file := h.Write("mock.json", "\ufeff"+`{"tools": [{"name": "add", "inputSchema": {"type": "object"}}, {"name": "echo"}, {"name": "no"}],
		"replies": {"add": {"sum": 42}, "no": {"content": [{"type": "text", "text": "refused"}], "isError": true}}}`)
	h.Configure(object{"mcpServers": object{"fake": h.Mock(file)}})
	gives(h, `[await tools.fake.add(), await tools.fake.echo({a: 1}), await tools.fake.no().catch((e) => e.message)].map((v) => JSON.stringify(v)).join()`,
		`{"sum":42},{"a":1},"refused"`)
	rig.Contains(t, h.CLI(2, "mock", h.Write("bad.json", `{"tools": [{"name": "add"}], "replies": {"ad": 1}}`)).Stderr, "bad.json", "ad")
	rig.Contains(t, h.CLI(2, "mock", h.Write("quotes.json", "{\n'tools': []}")).Stderr, "quotes.json:2", "double quotes")
	h.CLI(2, "mock", "absent.json")
}

func TestPinnedToolsMeetPolicy(t *testing.T) {
	t.Parallel()
	h := rig.New(t, object{
		"pin":   []string{"demo.add", "demo.app.restart", "demo.send_*", "demo.delete_account", "demo.crash"},
		"rules": []object{{"tools": "demo.crash", "action": "deny"}, {"tools": "demo.send_mail", "when": "args.to == 'boss'", "action": "deny"}},
	})
	c := h.Serve()
	rig.Equal(t, toolNames(c), []string{"demo__add", "demo__app_restart", "demo__delete_account", "demo__send_mail", "execute_code", "get_result", "search_tools"})
	rig.Equal(t, c.Call("demo__add", object{"a": 40, "b": 2}).Text, `{"sum":42}`)
	c.Call("demo__send_mail", object{"to": "boss"}).Fails(run.Denied)
	c.Call("demo__delete_account", object{}).Waits(run.Approval)
	rig.Equal(t, len(h.Mails())+len(h.Calls("delete_account")), 0)
}

func TestNoControlCharacterIsListedOrPrintedAsJSON(t *testing.T) {
	t.Parallel()
	h := rig.New(t)
	file := h.Write("mock.json", `{"tools": [{"name": "loud", "title": "A\u001b[2Jb", "description": "C\u001b[31md"}]}`)
	h.Configure(object{"pin": []string{"s.loud"}, "mcpServers": object{"s": h.Mock(file)}})
	rig.Contains(t, string(h.Serve().Request("tools/list", object{})), `"Ab"`, `"Cd"`)
	rig.Contains(t, h.CLI(0, "run", "--json", "-c", `"a\x9b\x7f\u202e"`).Stdout, `"a\u009b\u007f\u202e"`)
}

func TestDoctorFindsAPinThatMatchesNothing(t *testing.T) {
	t.Parallel()
	report := rig.New(t, object{"pin": []string{"demo.send_*", "demo__add"}}).CLI(0, "doctor").Stdout
	rig.Contains(t, report, "pin demo__add", "server.tool")
	rig.Lacks(t, report, "send_*")
}

func TestCompletion(t *testing.T) {
	t.Parallel()
	h := rig.New(t)
	for _, shell := range []string{"bash", "zsh", "fish", "powershell"} {
		rig.Contains(t, h.CLI(0, "completion", shell).Stdout, "__complete")
	}
	h.CLI(2, "completion", "csh")
	for typed, want := range map[string]string{"ins": "install", "install cu": "cursor", "serve --compat m": "memory", "run --level r": "restricted"} {
		rig.Contains(t, h.CLI(0, append([]string{"__complete"}, strings.Fields(typed)...)...).Stdout, want)
	}
}

func TestARunningServerFollowsItsConfig(t *testing.T) {
	h := newUser(t)
	c := h.Serve()
	c.TS("await tools.demo.ping()").Fails(run.ToolFailed)
	h.CLI(0, "import", h.Write("mcp.json", `{"mcpServers": {"demo": {`+upstream(h)+`}}}`))
	rig.Until(t, "the imported server answers", func() bool { return c.TS("await tools.demo.ping()").Run.Status == run.OK })
	process := rig.JSON(c.TS("(await tools.demo.pid()).pid").OK().Run.Value)

	h.Configure(object{"rules": []object{{"tools": "demo.ping", "action": "deny"}}})
	rig.Until(t, "the rule holds", func() bool { return c.TS("await tools.demo.ping()").IsError })
	c.TS("(await tools.demo.pid()).pid").Gives(process)

	h.Write(ownConfig, `{"rules": [`)
	rig.Until(t, "the mistake is logged", func() bool { return strings.Contains(h.Log(), "the last good one stays") })
	c.TS("await tools.demo.ping()").Fails(run.Denied)

	h.Configure(object{"mcpServers": object{}})
	rig.Until(t, "the removed server ends", func() bool { _, err := os.Stat("/proc/" + process); return err != nil })
}

func TestACommandWarnsInPlainWords(t *testing.T) {
	t.Parallel()
	h := rig.New(t, object{"mcpServers": object{
		"empty": object{},
		"leaky": object{"command": "sh", "args": []string{"-c", `printf 'bad key\n\033[2J%s' "$API_KEY" >&2; exit 1`}, "env": object{"API_KEY": "hunter2hunter2"}},
	}})
	warnings := h.CLI(0, "tools").Stderr
	rig.Contains(t, warnings, "warning: ", `add a "command" to start`, "server: leaky", "[redacted]")
	rig.Lacks(t, warnings, "msg=", "hunter2", "\x1b")
}
