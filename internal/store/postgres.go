package store

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"sync"
	"sync/atomic"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/stdlib"
	"github.com/pressly/goose/v3"
	"github.com/pressly/goose/v3/lock"
)

const (
	// postgresConnections is each node's pool. It holds one more, for its sign of life.
	postgresConnections = 8
	// returnGrace is how long nodes get to show that they live after PostgreSQL was away.
	returnGrace = 10 * time.Second
)

// postgresBackend is a database that the nodes of a cluster share.
type postgresBackend struct {
	db *sql.DB
	// doubtUntil is when a missing lock starts to mean a dead node again, in microseconds.
	doubtUntil atomic.Int64
	stop       context.CancelFunc
	stopped    sync.WaitGroup
}

func openPostgres(ctx context.Context, url, owner string) (*postgresBackend, error) {
	settings, err := pgx.ParseConfig(url)
	if err != nil {
		return nil, errors.New(`"store" is not a PostgreSQL URL: write it as postgres://user:password@host:5432/database`)
	}
	if settings.ConnectTimeout == 0 {
		settings.ConnectTimeout = 5 * time.Second
	}
	// A node that freezes in a transaction must not hold up the others, and
	// one that vanishes must lose its lock in seconds, not in TCP's two hours.
	for name, value := range map[string]string{
		"idle_in_transaction_session_timeout": "4000", "application_name": "glovebox",
		"tcp_keepalives_idle": "5", "tcp_keepalives_interval": "2", "tcp_keepalives_count": "3",
	} {
		if _, set := settings.RuntimeParams[name]; !set {
			settings.RuntimeParams[name] = value
		}
	}
	b := &postgresBackend{db: stdlib.OpenDB(*settings)}
	b.db.SetMaxOpenConns(postgresConnections)
	b.db.SetMaxIdleConns(postgresConnections)

	locker, err := lock.NewPostgresSessionLocker(lock.WithLockTimeout(1, 300))
	if err == nil {
		err = migrate(ctx, goose.DialectPostgres, b.db, goose.WithSessionLocker(locker))
	}
	var alive *pgx.Conn
	if err == nil {
		alive, err = showLife(ctx, settings, owner)
	}
	if err != nil {
		_ = b.db.Close()
		return nil, fmt.Errorf("cannot open the store on PostgreSQL at %s:%d: %w", settings.Host, settings.Port, errors.Join(ErrUnavailable, err))
	}
	background, stop := context.WithCancel(context.Background())
	b.stop = stop
	b.stopped.Go(func() { b.keepShowingLife(background, alive, settings, owner) })
	return b, nil
}

// showLife takes a lock that PostgreSQL drops when this process dies.
func showLife(ctx context.Context, settings *pgx.ConnConfig, owner string) (*pgx.Conn, error) {
	conn, err := pgx.ConnectConfig(ctx, settings)
	if err != nil {
		return nil, err
	}
	if _, err := conn.Exec(ctx, `SELECT pg_advisory_lock(hashtextextended($1, 0))`, owner); err != nil {
		_ = conn.Close(ctx)
		return nil, err
	}
	return conn, nil
}

func (b *postgresBackend) keepShowingLife(ctx context.Context, conn *pgx.Conn, settings *pgx.ConnConfig, owner string) {
	for ctx.Err() == nil {
		if conn != nil {
			// Nothing is ever sent to it, so this returns when the connection breaks.
			_, _ = conn.WaitForNotification(ctx)
			_ = conn.Close(context.WithoutCancel(ctx))
		}
		b.doubtUntil.Store(time.Now().Add(returnGrace).UnixMicro())
		select {
		case <-ctx.Done():
		case <-time.After(250 * time.Millisecond):
			conn, _ = showLife(ctx, settings, owner)
		}
	}
	if conn != nil {
		_ = conn.Close(context.WithoutCancel(ctx))
	}
}

func (b *postgresBackend) lives(ctx context.Context, owner string) (bool, error) {
	if time.Now().UnixMicro() < b.doubtUntil.Load() {
		return true, nil
	}
	var lives bool
	err := b.db.QueryRowContext(ctx, `SELECT now() < pg_postmaster_start_time() + make_interval(secs => $2)
		OR NOT pg_try_advisory_xact_lock_shared(hashtextextended($1, 0))`, owner, returnGrace.Seconds()).Scan(&lives)
	return lives, err
}

func (b *postgresBackend) readers() *sql.DB  { return b.db }
func (b *postgresBackend) writers() *sql.DB  { return b.db }
func (b *postgresBackend) forUpdate() string { return " FOR UPDATE" }

func (b *postgresBackend) lockName(ctx context.Context, tx *sql.Tx, name string) error {
	_, err := tx.ExecContext(ctx, `SELECT pg_advisory_xact_lock(hashtextextended($1, 1))`, name)
	return err
}

// write always waits for the disk: the database may restart under a node that lives on.
func (b *postgresBackend) write(ctx context.Context, _ bool, do func(*sql.Tx) error) error {
	conn, err := b.db.Conn(ctx)
	if err != nil {
		return err
	}
	defer func() { _ = conn.Close() }()
	return commit(ctx, conn, do)
}

func (b *postgresBackend) explain(error) string {
	return "the store on PostgreSQL does not answer: try again shortly"
}

// check leaves the files to PostgreSQL.
func (b *postgresBackend) check(context.Context) error { return nil }

// shrink leaves the work to autovacuum.
func (b *postgresBackend) shrink(context.Context) error { return nil }

func (b *postgresBackend) close() error {
	b.stop()
	b.stopped.Wait()
	return b.db.Close()
}
