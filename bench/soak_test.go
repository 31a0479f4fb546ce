package bench

import (
	"flag"
	"fmt"
	"os"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/glovebox/glovebox/internal/run"
	"github.com/glovebox/glovebox/internal/testenv/rig"
)

var soak = flag.Bool("soak", false, "run the soak tests, which take some minutes")

func soaking(t *testing.T) {
	if !*soak {
		t.Skip("needs -soak")
	}
}

type script struct {
	language run.Language
	code     string
	// ends is how the run must end: "ok" with its context as its value, "cancelled", or a kind of error.
	ends string
}

// Each loop is endless, or as good as, in a way that is hard to stop in its own way.
var loops = []script{
	{run.Python, "while True: pass", "timeout"},
	{run.Python, "import signal\nfor s in (2, 14, 15): signal.signal(s, signal.SIG_IGN)\nsum(range(10**10))", "timeout"},
	{run.Python, "while True:\n    try:\n        while True: pass\n    except BaseException: pass", "timeout"},
	{run.Python, "import threading\ndef spin():\n    while True: pass\nthreading.Thread(target=spin).start()\nspin()", "timeout"},
	{run.TypeScript, "for (;;) {}", "timeout"},
	{run.TypeScript, "/^(a+)+$/.test('a'.repeat(36) + 'b')", "timeout"},
	{run.TypeScript, "for (;;) await null", "timeout"},
	{run.TypeScript, "for (;;) try { for (;;) {} } catch {}", "timeout"},
}

func TestSoakEndlessLoops(t *testing.T) {
	soaking(t)
	const limitMs, graceMs, times = 100, 250, 1000
	box := warmServer(rig.New(t))
	late := make([]float64, times)
	together(2, times, func(n int) {
		loop := loops[n%len(loops)]
		// This is all that the client waits, the start of a guest included.
		late[n-1] = timed(func() {
			box.Begin(loop.language, loop.code, object{"timeout_ms": limitMs}).Reply().Fails(run.Kind(loop.ends))
		}) - limitMs
	})
	slices.Sort(late)
	inTime, _ := slices.BinarySearch(late, graceMs)
	t.Logf("%d of %d stopped within %d ms of their limit: median %.1f ms, worst %.1f ms", inTime, times, graceMs, median(late), late[times-1])
	rig.Equal(t, inTime, times)
}

// Each hog stops by itself, well past its limit, should the limit fail.
var troubles = []script{
	{run.Python, "1 / 0", "runtime"},
	{run.Python, "import ctypes\nctypes.string_at(0)", "runtime"},
	{run.Python, "import os\nos._exit(3)", "runtime"},
	{run.Python, "held = [bytearray(b'x') * 10_000_000 for _ in range(20)]", "memory"},
	{run.Python, "for n in range(20):\n    with open(str(n), 'wb') as f: f.write(b'x' * 1_000_000)\nimport time\ntime.sleep(1)", "limit"},
	{run.Python, "for _ in range(40): print('x' * 100_000)", "limit"},
	{run.Python, "tools.demo.sleep(ms=20000, n=context)", "cancelled"},
	{run.TypeScript, "(function f() { return 1 + f() })()", "runtime"},
	{run.TypeScript, "const held = []; for (let i = 0; i < 20; i++) held.push(new Uint8Array(1e7).fill(1))", "memory"},
	{run.TypeScript, "await tools.demo.sleep({ ms: 20000, n: context })", "cancelled"},
}

var honest = []script{
	{run.Python, "import os\nassert not os.listdir()\nopen('left', 'w').close()\ncontext", "ok"},
	{run.Python, "tools.demo.add(a=context, b=0)['sum']", "ok"},
	{run.TypeScript, "if (globalThis.left) throw new Error('shared'); globalThis.left = true; context", "ok"},
	{run.TypeScript, "(await tools.demo.add({ a: context, b: 0 })).sum", "ok"},
}

// footprint is what a server holds once it has come to rest.
type footprint struct {
	Processes, Descriptors, Mounts int
	OwnMB, TreeMB                  float64
}

func footprintOf(pid int) (f footprint) {
	time.Sleep(3 * time.Second)
	for _, member := range family(pid) {
		descriptors, _ := os.ReadDir(fmt.Sprintf("/proc/%d/fd", member))
		mounts, _ := os.ReadFile(fmt.Sprintf("/proc/%d/mountinfo", member))
		f.Processes, f.Descriptors, f.Mounts = f.Processes+1, f.Descriptors+len(descriptors), f.Mounts+strings.Count(string(mounts), "\n")
	}
	f.OwnMB, f.TreeMB = megabytes(pid, "status", "RssAnon"), treeMegabytes(pid)
	return f
}

func TestSoakMixedRuns(t *testing.T) {
	soaking(t)
	const clients, rounds, perRound = 100, 5, 2000
	h := rig.New(t, object{"limits": object{"queuedRuns": clients, "memoryMb": 96, "diskMb": 5, "outputBytes": 1 << 20}})
	box := warmServer(h)
	var mu sync.Mutex
	ended := map[string]int{}
	var prints []footprint
	for round := range rounds {
		together(clients, perRound, func(n int) {
			job, mark := honest[n%len(honest)], round*perRound+n
			if n%5 == 0 {
				job = troubles[n/5%len(troubles)]
			}
			pending := box.Begin(job.language, job.code, object{"context": mark})
			switch job.ends {
			case "ok":
				pending.Reply().Gives(fmt.Sprint(mark))
			case "cancelled":
				has := func(tool string) func() bool {
					return func() bool {
						time.Sleep(100 * time.Millisecond)
						return slices.Contains(h.Calls(tool), fmt.Sprintf(`{"ms":20000,"n":%d}`, mark))
					}
				}
				rig.Until(t, "the call is out", has("sleep"))
				box.Notify("notifications/cancelled", object{"requestId": pending.ID})
				rig.Until(t, "the call is cancelled", has("cancelled"))
			default:
				pending.Reply().Fails(run.Kind(job.ends))
			}
			mu.Lock()
			defer mu.Unlock()
			ended[job.ends]++
		})
		prints = append(prints, footprintOf(box.Process.Process.Pid))
		f := prints[round]
		t.Logf("after %5d runs: %d processes, %d descriptors, %d mounts, %.0f MB of its own, %.0f MB in all", (round+1)*perRound, f.Processes, f.Descriptors, f.Mounts, f.OwnMB, f.TreeMB)
	}
	t.Logf("they ended as they should: %v", ended)
	// The pools of ready guests and the heap swing with the load.
	first, last := prints[0], prints[rounds-1]
	if last.Processes > first.Processes+4 || last.Descriptors > first.Descriptors*5/4 || last.Mounts > first.Mounts*5/4 || last.OwnMB > first.OwnMB*1.5+10 || last.TreeMB > first.TreeMB*1.5 {
		t.Errorf("the server grew from %+v to %+v", first, last)
	}
}
