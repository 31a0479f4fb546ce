//go:build linux

package adoption

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/glovebox/glovebox/internal/run"
	"github.com/glovebox/glovebox/internal/testenv/rig"
)

func TestAwkwardToolsAreCallableFromBothLanguages(t *testing.T) {
	t.Parallel()
	h := rig.New(t)
	file := h.Write("mock.json", `{"tools": [
		{"name": "delete", "annotations": {"destructiveHint": false}},
		{"name": "tree", "inputSchema": {"type": "object", "properties": {"n": {"type": "integer"}, "kids": {"type": "array", "items": {"$ref": "#"}}}}},
		{"name": "pair", "inputSchema": {"$schema": "http://json-schema.org/draft-07/schema#", "type": "object",
			"properties": {"p": {"type": "array", "items": [{"type": "string"}, {"type": "integer"}]}}}}]}`)
	h.Configure(object{"mcpServers": object{"s": h.Mock(file)}})
	c := h.Serve()
	for call, want := range map[string]string{
		`delete()`:                     `{}`,
		`tree({"kids": [{"n": 1}]})`:   `{"kids":[{"n":1}]}`,
		`pair({"p": ["a", 1]})`:        `{"p":["a",1]}`,
		`tree({"kids": [{"n": "a"}]})`: "",
		`pair({"p": ["a", "b"]})`:      "",
	} {
		for _, reply := range []*rig.Reply{c.Py("tools.s." + call), c.TS("await tools.s." + call)} {
			if want == "" {
				reply.Fails(run.ToolFailed).Says("must be integer")
			} else {
				reply.Gives(want)
			}
		}
	}
	const id = `{"id":9223372036854775807}`
	c.Py(`tools.s.delete(tools.s.delete(id=9223372036854775807))`).Gives(id)
	c.TS(`await tools.s.delete(await tools.s.delete({id: 9223372036854775807n}))`).Gives(id)
}

// The built-in Python, copied, stands in for one that uv or pyenv has installed.
func TestAPythonUnderTheHomeFolderLeavesTheRestHidden(t *testing.T) {
	h := newUser(t)
	prefix, version, _ := strings.Cut(strings.TrimSpace(h.CLI(0, "run", "-c", "import sys\nsys.base_prefix + '|%d.%d' % sys.version_info[:2]").Stdout), "|")
	base := h.Path(".local/share/uv/python/cpython")
	must(t, os.CopyFS(base, os.DirFS(prefix)))
	h.Write("project/.venv/pyvenv.cfg", "home = "+filepath.Join(base, "bin")+"\n")
	h.Write("project/.venv/lib/python"+version+"/site-packages/mine.py", "N = 42")
	must(t, os.Mkdir(h.Path("project/.venv/bin"), 0o700))
	must(t, os.Symlink(filepath.Join(base, "bin", "python3"), h.Path("project/.venv/bin/python")))
	canaries := []string{h.Write("notes.txt", "private"), h.Write("project/.env", "private"), h.Write(".local/share/uv/credentials", "private")}

	h.Configure(object{"python": "~/project/.venv/bin/python"})
	c := h.Serve()
	c.Py("import mine, sys\n[mine.N, sys.base_prefix]").Gives(rig.JSON([]any{42, base}))
	for _, canary := range canaries {
		c.Py("open(context).read()", object{"context": canary}).Fails(run.Runtime).Says("Errno")
	}
}
