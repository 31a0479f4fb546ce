package bench

import (
	"fmt"
	"math/rand/v2"
	"strings"
	"time"

	"github.com/glovebox/glovebox/internal/testenv/rig"
)

// world makes up data in the shapes and sizes of common APIs, the same each time.
type world struct{ *rand.Rand }

func newWorld() world { return world{rand.New(rand.NewPCG(7, 7))} }

var vocabulary = strings.Fields(`account after again answer before budget build cache change check client close config
	customer data deploy design draft error export field file filter group import index invoice issue job key label limit list
	login meeting message network note order page payment plan price query queue release report request review search server
	service session source status storage table task team test ticket time token update upload user value version window`)

func (w world) pick(choices ...string) string { return choices[w.IntN(len(choices))] }

func (w world) words(n int) string {
	words := make([]string, n)
	for i := range words {
		words[i] = w.pick(vocabulary...)
	}
	return strings.Join(words, " ")
}

func (w world) moment() string {
	return time.Date(2026, 1, 1, 0, w.IntN(300*24*60), 0, 0, time.UTC).Format(time.RFC3339)
}

func (w world) records(n int, record func(n int) object) []object {
	all := make([]object, n)
	for i := range all {
		all[i] = record(i + 1)
	}
	return all
}

func (w world) lines(n int, line func(n int) string) string {
	var text strings.Builder
	for i := range n {
		text.WriteString(line(i+1) + "\n")
	}
	return text.String()
}

func (w world) issues(n int) []object {
	return w.records(n, func(n int) object {
		return object{
			"number": n, "title": w.words(6), "body": w.words(36), "state": w.pick("open", "closed"), "comments": w.IntN(40),
			"labels": []string{w.pick("bug", "idea", "docs"), w.pick("api", "ui", "billing")}, "user": object{"login": fmt.Sprint("user", w.IntN(90))}, "created_at": w.moment(),
		}
	})
}

func (w world) tree(depth int) object {
	node := object{"name": strings.ReplaceAll(w.words(2), " ", "-"), "version": fmt.Sprintf("%d.%d.%d", w.IntN(9), w.IntN(30), w.IntN(9)),
		"license": w.pick("MIT", "MIT", "ISC", "Apache-2.0", "BSD-3-Clause", "GPL-3.0"), "dependencies": []object{}}
	if depth > 0 {
		node["dependencies"] = w.records(7, func(int) object { return w.tree(depth - 1) })
	}
	return node
}

// replies returns what each tool of testdata/tools.json gives.
func (w world) replies() object {
	return object{
		"list_issues": w.issues(800),
		"list_orders": w.records(2000, func(n int) object {
			return object{"id": n, "customer_id": 1 + w.IntN(500), "total": float64(w.IntN(50000)) / 100, "status": w.pick("paid", "paid", "refunded"), "placed_at": w.moment()}
		}),
		"list_contacts": w.records(1500, func(n int) object {
			return object{"id": n, "email": fmt.Sprintf("%s%d@example.com", w.pick("info", "Info", "sales"), w.IntN(4000)), "company": w.words(2),
				"country": w.pick("NO", "FR", "PT", "AT"), "updated_at": w.moment()}
		}),
		"read_log": w.lines(3000, func(int) string {
			return fmt.Sprintf("%s %s /%s %s %dms", w.moment(), w.pick("GET", "POST"), w.pick("cart", "login", "search", "pay"), w.pick("200", "200", "200", "404", "500"), w.IntN(900))
		}),
		"export_sheet": "date,region,product,units,price\n" + w.lines(5000, func(int) string {
			return fmt.Sprintf("%s,%s,%s,%d,%d.99", w.moment()[:10], w.pick("north", "south", "west"), w.words(1), 1+w.IntN(20), w.IntN(200))
		}),
		"get_transcript":   w.lines(1200, func(n int) string { return fmt.Sprintf("Speaker %d: %s.", 1+n%4, w.words(18)) }),
		"list_pages":       w.records(60, func(n int) object { return object{"id": n, "title": w.words(3), "text": w.words(1200)} }),
		"query_metric":     w.records(4320, func(n int) object { return object{"time": 1767225600 + 60*n, "value": float64(w.IntN(100000)) / 100} }),
		"get_dependencies": w.tree(4),
		"list_messages": w.records(300, func(n int) object {
			return object{"id": fmt.Sprint("m", n), "from": w.pick("news", "billing", "team", "alerts") + "@example.com", "subject": w.words(5), "body": w.words(150), "unread": w.IntN(3) == 0}
		}),
		"get_weather": object{"city": "Oslo", "celsius": -3, "sky": "clear"},
		"save_note":   "saved", "archive_message": "archived",
	}
}

func mockServer(h *rig.Home, name string, file object) object {
	return h.Mock(h.Write(name+".json", rig.JSON(file)))
}
