package catalog

import (
	"encoding/json"
	"os"
	"os/exec"
	"path/filepath"
	"testing"

	"github.com/glovebox/glovebox/internal/run"
	"github.com/glovebox/glovebox/internal/testenv"
)

const typescriptUse = `export async function use(): Promise<string> {
  const orders = await tools.shop.listOrders({ customer: "a", pageSize: 5n });
  const sent = await tools["shop"].send_mail({ to: "a", from: null, "reply-to": "b" });
  await tools.shop["get-page"]();
  await tools.shop.delete.raw();
  await tools.my_schemas.tree({ root: ["a", ["b"]] });
  await glovebox.fetch({ url: context.url });
  // @ts-expect-error
  await tools.shop.list_orders();
  // @ts-expect-error
  await tools.shop.list_orders({ customer: "a", state: "lost" });
  // @ts-expect-error
  await tools.shop.getPage();
  // @ts-expect-error
  sent.id.toUpperCase();
  return orders[0].city;
}
`

// mypy --strict reports an ignore that is not needed.
const pythonUse = `from tools import context, glovebox, tools

tools.shop.list_orders(customer="a", state="open")
tools.shop.listOrders({"customer": "a"})
tools["shop"].send_mail(to="a", from_=None, reply_to="b", self=True)
tools.shop["get-page"].raw()
tools.shop.import_(anything=1)
tools.my_schemas.values(rows=[{"class": None}], labels={"a": 1})
glovebox.fetch(url=context["url"])
tools.shop.list_orders()  # type: ignore
tools.shop.list_orders(customer="a", state="lost")  # type: ignore
tools["shop"]["send_mail"].raw(to=1)  # type: ignore
tools.shop.getPage()  # type: ignore


async def use() -> None:
    await tools.shop.list_orders(customer="a")
`

func check(t *testing.T, files map[string]string, program string, args ...string) {
	folder := t.TempDir()
	for name, text := range files {
		if err := os.WriteFile(filepath.Join(folder, name), []byte(text), 0o600); err != nil {
			t.Fatal(err)
		}
		args = append(args, name)
	}
	command := exec.Command(program, args...)
	command.Dir = folder
	if out, err := command.CombinedOutput(); err != nil {
		t.Errorf("%s: %v\n%.3000s", program, err, out)
	}
}

func checkTypeScript(t *testing.T, c *Catalog, use string) {
	tsc, err := exec.LookPath(filepath.Join(testenv.Root(), "node_modules", ".bin", "tsc"))
	if err != nil {
		tsc = testenv.Program(t, "tsc")
	}
	check(t, map[string]string{"tools.d.ts": c.Declarations(run.TypeScript), "use.ts": use}, tsc, "--noEmit", "--strict", "--target", "es2022")
}

func checkPython(t *testing.T, c *Catalog, use string) {
	check(t, map[string]string{"tools.pyi": c.Declarations(run.Python), "use.py": use}, testenv.Program(t, "mypy"), "--strict")
}

func TestDeclarationsOfAwkwardTools(t *testing.T) {
	u := NewUsage()
	u.Learn("shop.list_orders", json.RawMessage(`[{"city":"Oslo","note":null}]`))
	c := New(awkward(t).Servers(), u)
	t.Run("tsc", func(t *testing.T) { checkTypeScript(t, c, typescriptUse) })
	t.Run("mypy", func(t *testing.T) { checkPython(t, c, pythonUse) })
}

func TestDeclarationsOfAnOutsideCatalog(t *testing.T) {
	c := outsideCatalog(t)
	t.Run("tsc", func(t *testing.T) { checkTypeScript(t, c, "") })
	t.Run("mypy", func(t *testing.T) { checkPython(t, c, "") })
}
