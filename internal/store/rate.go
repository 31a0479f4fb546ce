package store

import (
	"context"
	"time"
)

// Admit counts a run against a tenant's rate on all nodes together. If the last
// minute already had perMinute runs, it counts nothing and says how long to wait.
func (s *Store) Admit(ctx context.Context, tenant string, perMinute int) (wait time.Duration, err error) {
	err = s.transact(ctx, false, func(t *transaction) error {
		t.err = s.lockName(ctx, t.Tx, "admissions "+tenant)
		at := now()
		since := at - time.Minute.Microseconds()
		t.exec(`DELETE FROM admissions WHERE tenant = $1 AND at <= $2`, tenant, since)
		var count int
		var oldest int64
		t.get(`SELECT COUNT(*), COALESCE(MIN(at), 0) FROM admissions WHERE tenant = $1`, []any{tenant}, &count, &oldest)
		if count >= perMinute {
			wait = time.Duration(oldest-since) * time.Microsecond
			return nil
		}
		t.exec(`INSERT INTO admissions (tenant, at) VALUES ($1, $2)`, tenant, at)
		return nil
	})
	return wait, err
}
