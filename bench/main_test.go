// Package bench measures the built binary: its speed, the tokens that it saves,
// and how it holds up over time. docs/performance.md has the commands and the figures.
package bench

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/glovebox/glovebox/internal/testenv/rig"
)

func TestMain(m *testing.M) { rig.Main(m) }

type object = rig.Object

func timed(action func()) float64 {
	began := time.Now()
	action()
	return float64(time.Since(began).Microseconds()) / 1000
}

func median(samples []float64) float64 { return slices.Sorted(slices.Values(samples))[len(samples)/2] }

// medians times some actions in turn, so that a change in the machine's load meets them all alike. It gives milliseconds.
func medians(rounds int, rest time.Duration, actions ...func()) []float64 {
	samples := make([][]float64, len(actions))
	for range rounds {
		for i, action := range actions {
			time.Sleep(rest)
			samples[i] = append(samples[i], timed(action))
		}
	}
	result := make([]float64, len(actions))
	for i := range samples {
		result[i] = median(samples[i])
	}
	return result
}

// together has some workers do an action a number of times between them.
func together(workers, times int, action func(n int)) {
	var next atomic.Int64
	var working sync.WaitGroup
	for range workers {
		working.Go(func() {
			for n := next.Add(1); n <= int64(times); n = next.Add(1) {
				action(int(n))
			}
		})
	}
	working.Wait()
}

// family returns a process and all its descendants. It needs Linux.
func family(pid int) []int {
	all := []int{pid}
	stats, _ := filepath.Glob("/proc/[0-9]*/stat")
	children := map[int][]int{}
	for _, path := range stats {
		stat, _ := os.ReadFile(path)
		var child, parent int
		var state string
		_, _ = fmt.Sscan(string(stat), &child)
		_, _ = fmt.Sscan(string(stat[strings.LastIndexByte(string(stat), ')')+1:]), &state, &parent)
		children[parent] = append(children[parent], child)
	}
	for i := 0; i < len(all); i++ {
		all = append(all, children[all[i]]...)
	}
	return all
}

// megabytes reads a field of one of a process's files under /proc.
func megabytes(pid int, file, field string) float64 {
	text, _ := os.ReadFile(fmt.Sprintf("/proc/%d/%s", pid, file))
	_, rest, _ := strings.Cut(string(text), "\n"+field+":")
	digits, _, _ := strings.Cut(strings.TrimSpace(rest), " ")
	kilobytes, _ := strconv.ParseFloat(digits, 64)
	return kilobytes / 1024
}

func treeMegabytes(pid int) (total float64) {
	for _, member := range family(pid) {
		total += megabytes(member, "smaps_rollup", "Pss")
	}
	return total
}
