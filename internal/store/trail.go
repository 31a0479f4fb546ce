package store

import (
	"context"
	"crypto/sha256"
	"database/sql"
	"encoding/hex"
	"fmt"
)

// Link is one record of the audit trail.
type Link struct {
	Seq    int64
	Hash   string
	Record []byte
}

// Chain returns the hash that record number seq has after a record with the hash previous.
func Chain(previous string, seq int64, record []byte) string {
	sum := sha256.Sum256(fmt.Appendf(nil, "%s\n%d\n%s", previous, seq, record))
	return hex.EncodeToString(sum[:])
}

const insertAudit = `INSERT INTO audit (seq, hash, record) VALUES ($1, $2, $3)`

// audit appends to the trail. It comes last in a transaction, as all writers wait for its lock.
func (t *transaction) audit(records ...[]byte) {
	if len(records) == 0 {
		return
	}
	var head Link
	t.lock(`SELECT seq, hash FROM audit_head`, nil, &head.Seq, &head.Hash)
	links := make([]Link, len(records))
	for i, record := range records {
		head = Link{head.Seq + 1, Chain(head.Hash, head.Seq+1, record), record}
		links[i] = head
	}
	t.store.extendTrail(t, links)
}

// TrailHead returns the number and hash that the trail's last record should have.
func (s *Store) TrailHead(ctx context.Context) (head Link, err error) {
	err = s.row(ctx, `SELECT seq, hash FROM audit_head`, nil, &head.Seq, &head.Hash)
	return head, err
}

// Trail reads up to limit records that come after number seq.
func (s *Store) Trail(ctx context.Context, seq int64, limit int) ([]Link, error) {
	links, err := collect(ctx, s.readers(), func(rows *sql.Rows) (l Link, err error) {
		err = rows.Scan(&l.Seq, &l.Hash, &l.Record)
		return l, err
	}, `SELECT seq, hash, record FROM audit WHERE seq > $1 ORDER BY seq LIMIT $2`, seq, limit)
	return links, s.public(err)
}
