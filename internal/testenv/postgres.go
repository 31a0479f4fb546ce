package testenv

import (
	"context"
	"fmt"
	"os/exec"
	"path/filepath"
	"sync/atomic"
	"syscall"
	"testing"

	"github.com/jackc/pgx/v5"
)

// Postgres is a PostgreSQL server that lasts as long as its test.
type Postgres struct {
	*server
	databases atomic.Int32
}

// StartPostgres makes and starts a server, with more of its settings, each as name=value.
func StartPostgres(t testing.TB, settings ...string) *Postgres {
	t.Helper()
	// Debian keeps the server's programs off PATH.
	var programs string
	if found, _ := filepath.Glob("/usr/lib/postgresql/*/bin/initdb"); len(found) > 0 {
		programs = filepath.Dir(found[len(found)-1])
	} else {
		programs = filepath.Dir(Program(t, "initdb"))
	}
	p := &Postgres{server: newServer(t, syscall.SIGQUIT)}
	initdb := exec.Command(filepath.Join(programs, "initdb"), "-D", "data", "-U", "glovebox", "-A", "trust", "-E", "UTF8", "--no-locale", "--no-sync")
	if out, err := unprivileged(initdb, p.dir).CombinedOutput(); err != nil {
		t.Fatalf("initdb: %v\n%s", err, out)
	}
	// A test ends the server and never the machine, so nothing needs to reach the disk.
	arguments := []string{"-D", "data", "-h", "127.0.0.1", "-p", p.port, "-k", "", "-c", "fsync=off", "-c", "max_connections=200"}
	for _, setting := range settings {
		arguments = append(arguments, "-c", setting)
	}
	p.command = func() *exec.Cmd {
		return unprivileged(exec.Command(filepath.Join(programs, "postgres"), arguments...), p.dir)
	}
	p.answers = func() bool { return query(p.url("postgres"), "SELECT 1") == nil }
	p.Start()
	return p
}

func (p *Postgres) url(database string) string {
	return fmt.Sprintf("postgres://glovebox@%s/%s?sslmode=disable", p.Address(), database)
}

// NewDatabase returns the URL of an empty database.
func (p *Postgres) NewDatabase(t testing.TB) string {
	t.Helper()
	name := fmt.Sprintf("test%d", p.databases.Add(1))
	SQL(t, p.url("postgres"), "CREATE DATABASE "+name)
	return p.url(name)
}

// SQL runs a statement in a PostgreSQL database, and reads its one row if it is given somewhere to.
func SQL(t testing.TB, url, statement string, into ...any) {
	t.Helper()
	if err := query(url, statement, into...); err != nil {
		t.Fatalf("%s: %v", statement, err)
	}
}

func query(url, statement string, into ...any) error {
	ctx, cancel := context.WithTimeout(context.Background(), startWithin)
	defer cancel()
	conn, err := pgx.Connect(ctx, url)
	if err != nil {
		return err
	}
	defer func() { _ = conn.Close(ctx) }()
	if len(into) > 0 {
		return conn.QueryRow(ctx, statement).Scan(into...)
	}
	_, err = conn.Exec(ctx, statement)
	return err
}
