//go:build unix

package cluster

import (
	"strings"
	"syscall"
	"testing"

	"github.com/glovebox/glovebox/internal/testenv/rig"
)

// BenchmarkCost counts what one run writes to PostgreSQL and to Temporal:
//
//	go test ./e2e/cluster -run - -bench Cost -benchtime 100x
func BenchmarkCost(b *testing.B) {
	shared := startServers(b)
	for _, kind := range []struct{ name, code string }{
		{"no call", "1"},
		{"ten reads", "for n in range(10): tools.demo.add(a=n, b=1)"},
		{"one effect", "tools.demo.send_mail(to='a')"},
		{"ten effects", "for n in range(10): tools.demo.send_mail(to=str(n))"},
		{"an approved effect", "tools.demo.delete_account(user='u')"},
	} {
		for _, durable := range []bool{false, true} {
			b.Run(map[bool]string{true: "durable, "}[durable]+kind.name, func(b *testing.B) { measure(b, shared.cluster(b), kind.code, durable) })
		}
	}
}

func measure(b *testing.B, c *cluster, code string, durable bool) {
	node := c.node()
	once := func() string {
		reply := node.Py(code, object{"durable": durable})
		if reply.Run.Wait != nil {
			approve(node, reply.Run.Wait.ID)
			reply = node.Ended(reply.Run.ID)
		}
		return reply.OK().Run.ID
	}
	id := once()
	// Only a transaction that writes is given a number, and each reading takes one.
	const transactions, wal = `SELECT txid_current()`, `SELECT (pg_current_wal_insert_lsn() - '0/0')::bigint`
	firstTransaction, firstByte := c.number(transactions), c.number(wal)
	for b.Loop() {
		id = once()
	}
	b.ReportMetric(float64(c.number(transactions)-firstTransaction-1)/float64(b.N), "commits/run")
	b.ReportMetric(float64(c.number(wal)-firstByte)/float64(b.N), "WAL-B/run")
	if durable {
		c.awaitWorkflow(id, "WorkflowExecutionCompleted")
		history := c.ask("workflow", "show", "--workflow-id", id, "--output", "json")
		for event, unit := range map[string]string{`"eventId"`: "events/run", "EXECUTION_SIGNALED": "signals/run", "ACTIVITY_TASK_SCHEDULED": "activities/run"} {
			b.ReportMetric(float64(strings.Count(history, event)), unit)
		}
	}
	// A connection reports its counts when it closes.
	signal(b, node, syscall.SIGTERM)
	<-node.Exited
	rig.Until(b, "its connections are closed", func() bool {
		return c.number(`SELECT COUNT(*) FROM pg_stat_activity WHERE application_name LIKE 'glovebox%'`) == 0
	})
	rows := c.number(`SELECT SUM(n_tup_ins + n_tup_upd + n_tup_del)::bigint FROM pg_stat_user_tables WHERE relname NOT IN ('cache', 'goose_db_version')`)
	b.ReportMetric(float64(rows)/float64(b.N+1), "rows/run")
	b.ReportMetric(float64(c.number(`SELECT seq FROM audit_head`))/float64(b.N+1), "audit-records/run")
}
