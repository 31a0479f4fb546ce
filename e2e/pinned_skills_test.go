package e2e

import (
	"testing"

	"github.com/tidwall/gjson"

	"github.com/glovebox/glovebox/internal/testenv/rig"
)

func TestAPinnedSkillIsNotListedAsReadOnly(t *testing.T) {
	h := rig.New(t, object{"pin": []string{"skills.*"}})
	saveSkill(h.Serve(), "mail", "Mails", "tools.demo.send_mail(to='a')").OK()
	listed := gjson.GetBytes(h.Serve().Request("tools/list", object{}), `tools.#(name=="skills__mail")`)
	rig.Equal(t, []bool{listed.Exists(), listed.Get("annotations.readOnlyHint").Bool()}, []bool{true, false})
}
