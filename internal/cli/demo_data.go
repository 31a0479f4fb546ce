package cli

import (
	"embed"
	"encoding/json"
	"fmt"
	"math/rand/v2"
	"os"
	"path/filepath"
	"time"

	"github.com/glovebox/glovebox/internal/config"
	"github.com/glovebox/glovebox/internal/mock"
)

//go:embed demo
var demoFiles embed.FS

// demoServers returns the sample servers by name, with made-up data that is the same each time.
func demoServers() (servers map[string]*mock.File, err error) {
	definitions, err := demoFiles.ReadFile("demo/servers.json")
	if err != nil {
		return nil, err
	}
	if err := json.Unmarshal(definitions, &servers); err != nil {
		return nil, err
	}
	chance := rand.New(rand.NewPCG(1, 2))
	pick := func(words ...string) string { return words[chance.IntN(len(words))] }
	customers, orders := make([]map[string]any, 120), make([]map[string]any, 1500)
	for i := range customers {
		customers[i] = map[string]any{
			"id": fmt.Sprint("c", i+1), "tier": pick("basic", "basic", "silver", "gold"), "city": pick("Oslo", "Lyon", "Porto", "Graz", "Turku"),
			"name": fmt.Sprint(pick("North", "Harbour", "Hill", "River", "Station"), " ", pick("Bakery", "Books", "Cycles", "Garden", "Prints"), " ", i+1),
		}
	}
	for i := range orders {
		orders[i] = map[string]any{
			"id": fmt.Sprint("o", 1001+i), "customer_id": customers[chance.IntN(len(customers))]["id"],
			"placed": time.Date(2026, 1, 1+i/5, 0, 0, 0, 0, time.UTC).Format(time.DateOnly), "item": pick("paper", "ink", "shelves", "lamps", "boxes"),
			"status": pick("shipped", "shipped", "shipped", "open", "late"), "total": float64(500+chance.IntN(40000)) / 100,
		}
	}
	servers["shop"].Replies, servers["crm"].Replies = map[string]json.RawMessage{}, map[string]json.RawMessage{"add_note": []byte(`"saved"`)}
	if servers["shop"].Replies["list_orders"], err = json.Marshal(orders); err != nil {
		return nil, err
	}
	servers["crm"].Replies["list_customers"], err = json.Marshal(customers)
	return servers, err
}

// demoConfig returns the default settings with the sample servers, and with a home in dir.
func demoConfig(dir string, servers map[string]*mock.File) (*config.Config, error) {
	c, err := config.Default()
	if err != nil {
		return nil, err
	}
	c.Paths.Config, c.Paths.Data = filepath.Join(dir, "config.json"), dir
	self, err := os.Executable()
	if err != nil {
		return nil, err
	}
	for _, name := range []string{"shop", "crm"} {
		path := filepath.Join(dir, name+".json")
		text, err := json.Marshal(servers[name])
		if err == nil {
			err = os.WriteFile(path, text, 0o600)
		}
		if err != nil {
			return nil, err
		}
		c.Servers = append(c.Servers, config.Server{Name: name, Type: "stdio", Command: self, Args: []string{"mock", path}, StartupTimeout: config.DefaultStartupTimeout})
	}
	return c, nil
}
