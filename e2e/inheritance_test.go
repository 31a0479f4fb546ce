package e2e

import (
	"testing"

	"github.com/glovebox/glovebox/internal/run"
	"github.com/glovebox/glovebox/internal/testenv/rig"
)

func TestResumeInheritsTheCallsMadeInASkill(t *testing.T) {
	h := rig.New(t)
	box := h.Serve()
	saveSkill(box, "mail", "Mails", "tools.demo.send_mail(to='a')").OK()
	const skill, direct, fail = "tools.skills.mail()\n", "tools.demo.send_mail(to='a')\n", "1 / 0"
	last := box.Py(skill + fail).Fails(run.Runtime)
	resume := func(code string, mails int, more ...object) *rig.Reply {
		t.Helper()
		last = box.Py(code, append(more, resuming(last))...)
		rig.Equal(t, len(h.Mails()), mails)
		return last
	}
	rig.Lacks(t, resume(skill+fail, 1).Says("demo.send_mail").Text, "did not match")
	resume(fail, 1).Says("did not match", "demo.send_mail")
	resume(direct+fail, 1).Fails(run.Runtime)
	// One mail does not stand for two.
	resume(skill+direct+fail, 2).Fails(run.Runtime)
	resume(direct+skill+fail, 2).Fails(run.Runtime)
	resume(skill, 2, object{"level": "restricted"}).Fails(run.Denied)
}

func TestResumeRepeatsNoCallOfASkillThatWasReplaced(t *testing.T) {
	h := rig.New(t, object{"level": "unrestricted"})
	box := h.Serve()
	const mail = "import random, time\ntools.demo.send_mail(to=f'{random.random()} {time.time()}')\n"
	saveSkill(box, "mail", "Mails", mail+"0").OK()
	first := box.Py("4 // tools.skills.mail()").Fails(run.Runtime)
	saveSkill(box, "mail", "Mails", mail+"2").OK()
	box.Call("execute_code", resuming(first)).Gives(`2`)
	rig.Equal(t, len(h.Mails()), 1)
}

func TestAResumeThatFailsBeforeAnyCallSaysWhatToResumeNext(t *testing.T) {
	box := rig.New(t).Serve()
	first := box.Py("tools.demo.send_mail(to='a')\n1 / 0").Fails(run.Runtime)
	second := box.Py("def (", resuming(first)).Fails(run.Syntax)
	second.Says("resume " + second.Run.ID)
}

func TestResumeKeepsALongerTimeout(t *testing.T) {
	box := rig.New(t, limits(object{"timeoutMs": 1})).Serve()
	first := box.Py("import time\ntime.sleep(0.05)\n1 / 0", object{"timeout_ms": 60000}).Fails(run.Runtime)
	box.Call("execute_code", resuming(first)).Fails(run.Runtime)
}

func TestAFailureBesideAWriteLeavesItInNoDoubt(t *testing.T) {
	h := rig.New(t)
	box := h.Serve()
	// The failure comes while the mail is out. Nothing waits for the read.
	const mail = "const mail = tools.demo.send_mail({ to: 'a', ms: 1000 }); tools.demo.sleep({ ms: 60000 });\n"
	first := box.TS(mail + "await tools.demo.set_status({}); await Promise.all([mail, tools.demo.fail({ ms: 200 })])").Fails(run.ToolFailed)
	box.TS("await tools.demo.send_mail({ to: 'a', ms: 1000 })", resuming(first)).Gives(`"sent"`)
	rig.Equal(t, h.Mails(), []string{"a"})
}
