package postgres

import (
	"bytes"
	"context"
	"encoding/hex"
	"fmt"
	"time"

	"github.com/jackc/pgx/v5/pgxpool"

	"github.com/sluice/sluice/sink/internal/row"
	"github.com/sluice/sluice/sink/internal/sqlsink"
)

// minCopy is the number of inserts from which COPY is worth a request of its own.
const minCopy = 256

// COPY refuses a table with row security, and ignores rules.
const copyableQuery = "SELECT NOT (relrowsecurity OR relhasrules) FROM pg_class WHERE oid = $1::text::regclass"

func (t *tx) mayCopy(ctx context.Context, target sqlsink.Target) (bool, error) {
	if t.copyable == nil {
		rows, err := t.Query(ctx, copyableQuery, target.Table.Quoted)
		if err != nil {
			return false, err
		}
		t.copyable = new(len(rows) > 0 && rows[0][0] == "t")
	}
	return *t.copyable, nil
}

func copyLabel(s sqlsink.Settings) string { return fmt.Sprintf("/* sluice, timeout %v */", s.Timeout) }

func (t *tx) copy(ctx context.Context, target sqlsink.Target, records [][]byte) (err error) {
	if t.lines, err = appendLines(t.lines[:0], target, records); err != nil {
		return err
	}
	ctx, cancel := t.settings.Bound(ctx)
	defer cancel()
	statement := fmt.Sprintf("%s COPY %s (%s) FROM STDIN", copyLabel(t.settings), target.Table.Quoted, sqlsink.Names(target.Columns))
	_, err = t.conn.Conn().PgConn().CopyFrom(ctx, bytes.NewReader(t.lines), statement)
	return err
}

// escapes has the letter that follows a backslash, for each byte that COPY would not take as itself.
var escapes = [256]byte{'\\': '\\', '\t': 't', '\n': 'n', '\r': 'r'}

func appendLines(lines []byte, target sqlsink.Target, records [][]byte) ([]byte, error) {
	for _, record := range records {
		values := row.ValuesOf(record)
		for i := range target.Columns {
			column := &target.Columns[i]
			text, err := textOf(column, values.NextGiven(), target.Zone)
			if err != nil {
				return lines, err
			}
			if text == nil {
				lines = append(lines, "\\N\t"...)
				continue
			}
			if column.Class == sqlsink.Binary {
				lines = hex.AppendEncode(append(lines, `\\x`...), text)
			} else {
				lines = appendEscaped(lines, text)
			}
			lines = append(lines, '\t')
		}
		lines[len(lines)-1] = '\n'
	}
	return lines, nil
}

func appendEscaped(dst, text []byte) []byte {
	start := 0
	for i, b := range text {
		if letter := escapes[b]; letter != 0 {
			dst, start = append(append(dst, text[start:i]...), '\\', letter), i+1
		}
	}
	return append(dst, text[start:]...)
}

const endStalledCopies = `SELECT pg_terminate_backend(pid) FROM pg_stat_activity
WHERE usename = session_user AND datname = current_database() AND state = 'active' AND wait_event = 'ClientRead'
  AND starts_with(query, $1) AND query_start < now() - $2::interval`

// enforceCopyTimeout does what the server does not: none of its timeouts ends a COPY that waits for
// data, so a worker that froze in one would keep its locks. Such a COPY has outlived its client's own timeout.
func (p *pool) enforceCopyTimeout(ctx context.Context, conn *pgxpool.Conn) error {
	if last := p.lastEnforced.Load(); last != nil && time.Since(*last) < p.settings.IdleLimit() {
		return nil
	}
	p.lastEnforced.Store(new(time.Now()))
	_, err := conn.Exec(ctx, endStalledCopies, copyLabel(p.settings), p.settings.Timeout)
	if classify(err) == sqlsink.NoRight {
		return nil // The operator has taken that function away, and must end such a session.
	}
	return err
}
