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
	for _, record := range records {
		head.Seq++
		head.Hash = Chain(head.Hash, head.Seq, record)
		t.exec(insertAudit, head.Seq, head.Hash, record)
	}
	t.exec(`UPDATE audit_head SET seq = $1, hash = $2`, head.Seq, head.Hash)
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
