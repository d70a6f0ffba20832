package mysql

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/go-sql-driver/mysql"

	"github.com/sluice/sluice/sink/internal/row"
	"github.com/sluice/sluice/sink/internal/sqlsink"
)

const (
	maxRows, maxBytes = 512, 1 << 20
	maxParameters     = 1<<16 - 1
	// In a packet, a value is at most this much longer than in its record, and so is the header.
	valueOverhead = 16
	// The server limits the prepared statements of all its clients together.
	maxPrepared = 64
	// Adding 1 to this overflows, which is how a statement can raise an error.
	tripwire = "18446744073709551615"
	// Adding 2 to this overflows, and the error's text tells the two apart.
	spentTripwire = "18446744073709551614"

	duplicate, outOfRange = 1062, 1690
)

// A shape is all that two statements on one target differ in.
type shape struct {
	op   row.Op
	rows int
	kept string
	// update is for the plain UPDATE that an upsert may try first.
	update bool
}

func repeat(part, separator string, count int) string {
	return strings.TrimPrefix(strings.Repeat(separator+part, count), separator)
}

// statement takes the name of the primary key's column if the server fills that with numbers.
func (s shape) statement(target sqlsink.Target, counter string) string {
	if exact := exactKey(target); s.op == row.Delete && exact != nil {
		// The first half finds rows through the index. It takes the same arguments as the second.
		return fmt.Sprintf("DELETE FROM %s WHERE (%s) AND (%s)", target.Table.Quoted, matchKeys(target.Key(), s.rows), matchKeys(exact, s.rows))
	} else if s.op == row.Delete {
		return fmt.Sprintf("DELETE FROM %s WHERE %s", target.Table.Quoted, matchKeys(target.Key(), s.rows))
	}
	if s.update {
		// Setting a part of the key to itself makes a statement even if there is nothing else to set.
		return fmt.Sprintf("UPDATE %s SET %s = %[2]s%s WHERE %s", target.Table.Quoted, target.Key()[0].Quoted,
			sqlsink.Join(target.Others(), "", func(_ int, c sqlsink.Column) string { return ", " + c.Quoted + " = ?" }), matchKeys(target.Key(), 1))
	}
	insert := fmt.Sprintf("INSERT INTO %s (%s) VALUES %s", target.Table.Quoted, sqlsink.Names(target.Columns), repeat("("+repeat("?", ",", len(target.Columns))+")", ",", s.rows))
	if s.op == row.Insert {
		return insert
	}
	// A clash in any unique index leads to the update, which must not overwrite the row of another key.
	sameKey := sqlsink.Join(target.Key(), " AND ", func(_ int, c sqlsink.Column) string {
		if target.Layout.ExactKey && c.IsCollated {
			return fmt.Sprintf("CAST(%s AS BINARY) <=> CAST(VALUES(%[1]s) AS BINARY)", c.Quoted)
		}
		return fmt.Sprintf("%s <=> VALUES(%[1]s)", c.Quoted)
	})
	guard := fmt.Sprintf("%s = IF(%s + (NOT (%s)), %[1]s, NULL)", target.Key()[0].Quoted, tripwire, sameKey)
	if counter != "" {
		// Only a number that the server has handed out twice equals that of a row with another key.
		guard = fmt.Sprintf("%s = IF(%s + 2 * (%s = VALUES(%[3]s) AND NOT (%s)), %[1]s, NULL), %[5]s", target.Key()[0].Quoted, spentTripwire, quote(counter), sameKey, guard)
	}
	return insert + " ON DUPLICATE KEY UPDATE " + guard +
		sqlsink.Join(target.Others(), "", func(_ int, c sqlsink.Column) string { return fmt.Sprintf(", %s = VALUES(%[1]s)", c.Quoted) })
}

// exactKey gives the key's columns in a form that compares texts byte by byte, or nil if that is not needed.
func exactKey(target sqlsink.Target) []sqlsink.Column {
	if !target.Layout.ExactKey || !slices.ContainsFunc(target.Key(), func(c sqlsink.Column) bool { return c.IsCollated }) {
		return nil
	}
	key := slices.Clone(target.Key())
	for i, c := range key {
		if c.IsCollated {
			key[i].Quoted, key[i].Cast = "CAST(CONVERT("+c.Quoted+" USING utf8mb4) AS BINARY)", "BINARY"
		}
	}
	return key
}

func matchKeys(key []sqlsink.Column, count int) string {
	parameter := func(c sqlsink.Column) string {
		if c.Cast == "" {
			return "?"
		}
		return "CAST(? AS " + c.Cast + ")"
	}
	if len(key) == 1 {
		return key[0].Quoted + " IN (" + repeat(parameter(key[0]), ",", count) + ")"
	}
	return repeat(sqlsink.Join(key, " AND ", func(_ int, c sqlsink.Column) string { return c.Quoted + " = " + parameter(c) }), " OR ", count)
}

// Rehearse prepares the statement, which checks the rights to it.
func (t *tx) Rehearse(ctx context.Context, target sqlsink.Target, op row.Op) error {
	_, err := t.prepare(ctx, target, shape{op: op, rows: 1})
	return err
}

// Write relies on the server to apply the rows of a statement one by one.
func (t *tx) Write(ctx context.Context, target sqlsink.Target, records [][]byte) error {
	// Half of a packet is for the values. The other half is for their overhead, or the statement's text.
	room, width := t.maxPacket/2, len(target.Columns)
	rowText := max(valueOverhead*width, len(matchKeys(target.Key(), 1))+len(" OR "))
	if exact := exactKey(target); exact != nil { // A delete then has each key twice.
		room, width, rowText = room/2, 2*width, rowText+len(matchKeys(exact, 1))
	}
	for run := range target.Runs(records, min(maxRows, maxParameters/width, room/rowText), min(maxBytes, room)) {
		if size := len(run.Records[0]) + valueOverhead*(width+1); size > t.maxPacket {
			return sqlsink.Refuse(fmt.Errorf("the row has about %d bytes, but the server's max_allowed_packet is %d", size, t.maxPacket))
		}
		if err := t.writeRun(ctx, run); err != nil {
			return err
		}
	}
	return nil
}

func (t *tx) writeRun(ctx context.Context, run sqlsink.Run) (err error) {
	t.args, err = appendArguments(t.args[:0], run)
	if err != nil {
		return err
	}
	if run.Op == row.Delete && exactKey(run.Target) != nil {
		t.args = append(t.args, t.args...)
	}
	if run.UpdatesFirst() {
		keys := len(run.Key())
		found, err := t.execute(ctx, run.Target, shape{op: run.Op, kept: run.Kept, update: true}, slices.Concat(t.args[keys:], t.args[:keys]))
		if err != nil || found > 0 {
			return err
		}
	}
	if run.Lacks != nil {
		return run.RefuseNewRow()
	}
	_, err = t.execute(ctx, run.Target, shape{op: run.Op, rows: len(run.Records), kept: run.Kept}, t.args)
	return err
}

// execute returns the number of rows that the statement has found.
func (t *tx) execute(ctx context.Context, target sqlsink.Target, s shape, args []any) (int64, error) {
	statement, err := t.prepare(ctx, target, s)
	if err != nil {
		return 0, err
	}
	ctx, cancel := t.settings.Bound(ctx)
	defer cancel()
	result, err := statement.ExecContext(ctx, args...)
	if err != nil {
		return 0, t.explain(target, err)
	}
	return result.RowsAffected()
}

func (t *tx) explain(target sqlsink.Target, err error) error {
	switch failure, ok := errors.AsType[*mysql.MySQLError](err); {
	case !ok:
	case failure.Number == outOfRange && strings.Contains(failure.Message, tripwire) && exactKey(target) != nil:
		return sqlsink.Refuse(errors.New("a row with another key has the same value in a unique index, or a key that differs only in case, accents or spaces at its end; " +
			"to keep such keys apart, give the key's columns a collation such as utf8mb4_nopad_bin in MariaDB or utf8mb4_0900_bin in MySQL"))
	case failure.Number == outOfRange && strings.Contains(failure.Message, tripwire):
		return sqlsink.Refuse(errors.New("a row with another key has the same value in a unique index"))
	case failure.Number == duplicate && strings.HasSuffix(failure.Message, "PRIMARY'") && t.unmappedCounter(target) != "",
		failure.Number == outOfRange && strings.Contains(failure.Message, spentTripwire):
		// MySQL repeats the last number when it has no more, which is no fault of the record.
		return sqlsink.Misfit(fmt.Errorf("%w; the column %s has run out of numbers, so give it a wider type", err, quote(t.counter)))
	}
	return err
}

func (t *tx) unmappedCounter(target sqlsink.Target) string {
	if slices.ContainsFunc(target.Columns, func(c sqlsink.Column) bool { return c.Name == t.counter }) {
		return ""
	}
	return t.counter
}

func (t *tx) prepare(ctx context.Context, target sqlsink.Target, s shape) (*sql.Stmt, error) {
	if statement := t.prepared[s]; statement != nil {
		return statement, nil
	}
	if len(t.prepared) == maxPrepared {
		t.closeStatements()
	}
	ctx, cancel := t.settings.Bound(ctx)
	defer cancel()
	statement, err := t.conn.PrepareContext(ctx, s.statement(target, t.unmappedCounter(target)))
	if err == nil {
		t.prepared[s] = statement
	}
	return statement, err
}
