//go:build unix

package cluster

import (
	"encoding/json"
	"net/http"
	"strings"
	"testing"
	"time"

	"github.com/glovebox/glovebox/internal/run"
	"github.com/glovebox/glovebox/internal/testenv"
	"github.com/glovebox/glovebox/internal/testenv/rig"
)

func awaitFailing(node *rig.Service, check string) {
	node.T.Helper()
	rig.Until(node.T, "readiness names "+check, func() bool {
		reply := node.Get("/health/ready")
		return reply.Status == http.StatusServiceUnavailable && strings.Contains(reply.Body, `"`+check+`":false`)
	})
	node.Get("/health/live").Is(http.StatusOK)
}

func TestOutages(t *testing.T) {
	t.Parallel()
	c := (&servers{postgres: testenv.StartPostgres(t), temporal: testenv.NewTemporal(t)}).cluster(t)
	mail := object{"code": "tools.demo.send_mail(to='refused')"}

	// A node starts without Temporal, and does all that needs none.
	a := c.Listen(nil, c.apart()...)
	awaitFailing(a, "temporal")
	refusal := a.Post("/v1/runs", object{"code": mail["code"], "durable": true}).Is(http.StatusServiceUnavailable, "Temporal", "leave out durable")
	rig.Equal(t, refusal.Header.Get("Retry-After"), "3")
	a.Py("6 * 7").Gives("42")
	c.temporal.Start()
	rig.Until(t, "the node is ready", a.Ready)
	b := c.node()

	// A run stays with its node while Temporal is away for longer than a heartbeat may take, and afterwards.
	id := c.beginGated(a)
	c.temporal.Stop()
	awaitFailing(b, "temporal")
	time.Sleep(5 * time.Second)
	c.temporal.Start()
	rig.Until(t, "both are ready", func() bool { return a.Ready() && b.Ready() })
	rig.Until(t, "Temporal has given the run out again", func() bool {
		var workflow struct{ PendingActivities []struct{ Attempt int } }
		_ = json.Unmarshal([]byte(c.ask("workflow", "describe", "--workflow-id", id, "--output", "json")), &workflow)
		return len(workflow.PendingActivities) == 1 && workflow.PendingActivities[0].Attempt > 1
	})
	b.Py("1", durable).Gives("1")

	// No call with an effect is made while it could not be recorded.
	events := b.Events(http.MethodGet, "/v1/runs/"+id+"/events", nil)
	c.postgres.Stop()
	for _, node := range []*rig.Service{a, b} {
		awaitFailing(node, "store")
		node.Post("/v1/runs", mail).Is(http.StatusServiceUnavailable, "store")
	}
	c.Write("gate", "open")
	time.Sleep(time.Second)
	rig.Equal(t, c.Mails(), []string{"before"})
	c.postgres.Start()
	rig.Until(t, "both are ready", func() bool { return a.Ready() && b.Ready() })
	c.finishGated(b, id)
	rig.Equal(t, c.attempts(id), 2)
	var last rig.Event
	for last = range events {
	}
	rig.Equal(t, last.Name, "end")
	rig.Equal(t, a.Py("1", durable).Run.Status, run.OK)
}
