package e2e

import (
	"strings"
	"testing"

	"golang.org/x/sys/unix"

	"github.com/glovebox/glovebox/internal/run"
	"github.com/glovebox/glovebox/internal/testenv/rig"
)

func TestAFullDiskStopsEffectsAndLosesNothing(t *testing.T) {
	h := rig.New(t)
	box := h.Serve()
	box.Py("tools.demo.send_mail(to='before')").OK()
	// To the server, a limit on the size of its files is a disk with no room.
	room := func(bytes uint64) {
		if err := unix.Prlimit(box.Process.Process.Pid, unix.RLIMIT_FSIZE, &unix.Rlimit{Cur: bytes, Max: unix.RLIM_INFINITY}, nil); err != nil {
			t.Fatal(err)
		}
	}
	room(4096)
	stopped := box.Py("tools.demo.send_mail(to='unrecorded')").Fails(run.Internal).Says("disk is full")
	box.Py("1").Fails(run.Internal).Says("disk is full")
	room(unix.RLIM_INFINITY)
	rig.Until(t, "runs are taken again", func() bool { return box.Py("1").Run.Status == run.OK })
	box.HangUp()
	rig.Equal(t, h.Mails(), []string{"before"})
	if id := stopped.Run.ID; id != "" && !strings.Contains(h.CLI(0, "runs", id).Stderr, "disk is full") {
		t.Error("the run that was stopped is not on record")
	}
}
