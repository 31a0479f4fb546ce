package service_test

import (
	"encoding/json"
	"flag"
	"fmt"
	"net/http"
	"regexp"
	"slices"
	"strconv"
	"sync"
	"testing"
	"time"

	"github.com/glovebox/glovebox/internal/run"
	"github.com/glovebox/glovebox/internal/testenv/rig"
)

var (
	loadFor     = flag.Duration("load", 0, "how long TestLoad lasts; it is skipped without this")
	loadClients = flag.Int("clients", 200, "how many clients TestLoad has")
)

// tally is what one client saw.
type tally struct {
	took    []time.Duration
	refused int
}

// TestLoad has clients of two tenants send scripts as fast as they are answered, each with one tool call:
//
//	go test -v -run Load ./e2e/service -load 2m
func TestLoad(t *testing.T) {
	if *loadFor == 0 {
		t.Skip("give -load a duration, such as 2m")
	}
	home := rig.New(t)
	service := home.Service()
	tenants := []*rig.Service{service.As(home.Token("one", "agent")), service.As(home.Token("two", "agent"))}
	began := time.Now()
	tallies := make([]tally, *loadClients)
	var clients sync.WaitGroup
	for i := range tallies {
		clients.Go(func() { tallies[i] = press(t, tenants[i%2], i, began.Add(*loadFor)) })
	}
	const samples = 12
	var megabytes, goroutines, files []int
	for n := range samples {
		time.Sleep(time.Until(began.Add(*loadFor * time.Duration(n+1) / samples)))
		metrics := service.Get("/metrics").Is(200).Body
		megabytes = append(megabytes, gauge(t, metrics, "process_resident_memory_bytes")>>20)
		goroutines, files = append(goroutines, gauge(t, metrics, "goroutines")), append(files, gauge(t, metrics, "process_open_fds"))
	}
	clients.Wait()

	var all tally
	for _, one := range tallies {
		all.took, all.refused = append(all.took, one.took...), all.refused+one.refused
	}
	if slices.Sort(all.took); len(all.took) == 0 {
		t.Fatal("no run was answered")
	}
	at := func(percent int) time.Duration { return all.took[len(all.took)*percent/100].Round(time.Millisecond) }
	t.Logf("%d clients: %d runs, %.0f a second, and %d 429s; p50 %v, p99 %v", *loadClients, len(all.took), float64(len(all.took))/time.Since(began).Seconds(), all.refused, at(50), at(99))
	cpu := time.Duration(gauge(t, service.Get("/metrics").Body, "process_cpu_seconds_total")) * time.Second
	t.Logf("the server's own CPU time, without its guests: %v a run", (cpu / time.Duration(len(all.took))).Round(10*time.Microsecond))
	for name, series := range map[string][]int{"resident MB": megabytes, "goroutines": goroutines, "open files": files} {
		t.Logf("%s: %v", name, series)
		// The first third is for warming up.
		if middle, last := slices.Max(series[:2*samples/3]), slices.Min(series[2*samples/3:]); last > middle*11/10 {
			t.Errorf("%s grew from at most %d to at least %d", name, middle, last)
		}
	}
	service.Stop()
	home.CLI(0, "audit", "verify")
}

func press(t *testing.T, service *rig.Service, client int, until time.Time) (seen tally) {
	scripts := []object{
		{"language": "python", "code": "tools.demo.add(a=context[0], b=context[1])['sum']"},
		{"language": "typescript", "code": "(await tools.demo.add({ a: context[0], b: context[1] })).sum"},
	}
	for n := client; time.Now().Before(until); n++ {
		script := scripts[n%2]
		script["context"] = []int{client * 1000000, n}
		sent := time.Now()
		reply, err := service.Try(http.MethodPost, "/v1/runs", script)
		if err != nil {
			t.Error(err)
			return seen
		}
		var r run.Run
		switch {
		case reply.Status == http.StatusTooManyRequests:
			seen.refused++
			seconds, _ := strconv.Atoi(reply.Header.Get("Retry-After"))
			time.Sleep(time.Duration(seconds) * time.Second)
		case reply.Status != http.StatusOK || json.Unmarshal([]byte(reply.Body), &r) != nil || string(r.Value) != fmt.Sprint(client*1000000+n):
			t.Errorf("client %d, script %d: %d %s", client, n, reply.Status, reply.Body)
			return seen
		default:
			seen.took = append(seen.took, time.Since(sent))
		}
	}
	return seen
}

func gauge(t *testing.T, metrics, name string) int {
	found := regexp.MustCompile(`\nglovebox_` + name + ` (\S+)`).FindStringSubmatch(metrics)
	if found == nil {
		t.Fatalf("there is no metric %s", name)
	}
	value, _ := strconv.ParseFloat(found[1], 64)
	return int(value)
}
