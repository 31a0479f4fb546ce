//go:build unix

package sandbox

import (
	"slices"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/glovebox/glovebox/internal/run"
)

func benchmarkEach(b *testing.B, measure func(b *testing.B, box box, language run.Language)) {
	for _, language := range languages {
		b.Run(string(language), func(b *testing.B) {
			box := sharedBox(b)
			box.Warm(language, Rights{})
			box.run(language, Script{Code: "1"}).is("1")
			time.Sleep(100 * time.Millisecond)
			b.ResetTimer()
			measure(b, box, language)
		})
	}
}

// BenchmarkPaced is a trivial script at an agent's pace. Its figure is the median, without the pauses.
func BenchmarkPaced(b *testing.B) {
	benchmarkEach(b, func(b *testing.B, box box, language run.Language) {
		var times []time.Duration
		for range b.N {
			time.Sleep(25 * time.Millisecond)
			began := time.Now()
			box.run(language, Script{Code: "1 + 1"}).is("2")
			times = append(times, time.Since(began))
		}
		slices.Sort(times)
		b.ReportMetric(float64(times[b.N/2]), "ns/op")
	})
}

func BenchmarkBackToBack(b *testing.B) {
	benchmarkEach(b, func(b *testing.B, box box, language run.Language) {
		for range b.N {
			box.run(language, Script{Code: "1 + 1"}).is("2")
		}
	})
}

func BenchmarkTenAtOnce(b *testing.B) {
	benchmarkEach(b, func(b *testing.B, box box, language run.Language) {
		var clients sync.WaitGroup
		var started atomic.Int64
		for range 10 {
			clients.Go(func() {
				for started.Add(1) <= int64(b.N) {
					box.run(language, Script{Code: "1 + 1"}).is("2")
				}
			})
		}
		clients.Wait()
	})
}

func BenchmarkCall(b *testing.B) {
	benchmarkEach(b, func(b *testing.B, box box, language run.Language) {
		box.run(language, Script{Code: fill(either(language,
			"for _ in range($1): tools.s.echo(message='hi')",
			"for (let i = 0; i < $1; i++) await tools.s.echo({ message: 'hi' })"), []any{b.N})}).value()
	})
}
