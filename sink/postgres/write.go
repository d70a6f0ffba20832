package postgres

import (
	"context"
	"fmt"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgconn"

	"github.com/sluice/sluice/sink/internal/row"
	"github.com/sluice/sluice/sink/internal/sqlsink"
)

const (
	maxRows, maxBytes = 4096, 1 << 20
	// Small statements share a request of up to this size, which the kernel takes in one piece. If a
	// worker froze between two of them, the server would not count that as idle, and keep its locks.
	maxPipeline = 16 << 10
	// The protocol adds at most about this much to a statement's parameters.
	statementOverhead = 128
)

var binaryFormat = []int16{pgx.BinaryFormatCode}

// statement has an array of text for each column, so it is the same for any number of rows.
func statement(target sqlsink.Target, op row.Op) string {
	columns := target.For(op)
	rows := fmt.Sprintf("SELECT %s FROM unnest(%s) AS u(%s)",
		sqlsink.Join(columns, ", ", func(i int, c sqlsink.Column) string { return fmt.Sprintf("u.c%d::%s", i, c.Cast) }),
		sqlsink.Join(columns, ", ", func(i int, _ sqlsink.Column) string { return fmt.Sprintf("$%d::text[]", i+1) }),
		sqlsink.Join(columns, ", ", func(i int, _ sqlsink.Column) string { return fmt.Sprint("c", i) }))
	if op == row.Delete {
		return fmt.Sprintf("DELETE FROM %s WHERE (%s) IN (%s)", target.Table.Quoted, sqlsink.Names(columns), rows)
	}
	insert := fmt.Sprintf("INSERT INTO %s (%s) OVERRIDING SYSTEM VALUE %s", target.Table.Quoted, sqlsink.Names(columns), rows)
	if op == row.Insert {
		return insert
	}
	action := "NOTHING"
	if others := target.Others(); len(others) > 0 {
		action = "UPDATE SET " + sqlsink.Join(others, ", ", func(_ int, c sqlsink.Column) string { return c.Quoted + " = EXCLUDED." + c.Quoted })
	}
	return fmt.Sprintf("%s ON CONFLICT (%s) DO %s", insert, sqlsink.Names(target.Key()), action)
}

func (t *tx) Rehearse(ctx context.Context, target sqlsink.Target, op row.Op) error {
	if err := t.Exec(ctx, "EXPLAIN "+statement(target, op), make([]any, len(target.For(op)))...); err != nil || op == row.Delete {
		return err
	}
	if op == row.Upsert {
		if err := t.checkKeyNotDeferrable(ctx, target); err != nil {
			return err
		}
	}
	return t.checkSequences(ctx, target)
}

func (t *tx) Write(ctx context.Context, target sqlsink.Target, records [][]byte) error {
	var waiting pipeline
	for op, run := range sqlsink.Runs(records, maxRows, maxBytes) {
		if err := t.writeRun(ctx, &waiting, target, op, run); err != nil {
			return err
		}
	}
	return t.send(ctx, &waiting)
}

// A pipeline is statements that wait to be sent together.
type pipeline struct {
	batch pgconn.Batch
	size  int
}

func (t *tx) writeRun(ctx context.Context, waiting *pipeline, target sqlsink.Target, op row.Op, run [][]byte) error {
	if op == row.Insert && len(run) >= minCopy {
		may, err := t.mayCopy(ctx, target)
		if err != nil {
			return err
		}
		if may {
			if err := t.send(ctx, waiting); err != nil {
				return err
			}
			return t.copy(ctx, target, run)
		}
	}
	name, err := t.prepare(ctx, target, op)
	if err != nil {
		return err
	}
	if op == row.Upsert {
		run = lastOfEachKey(target.Layout, run)
	}
	if t.arrays, err = fillArrays(t.arrays, target, run); err != nil {
		return err
	}
	size := statementOverhead
	for _, array := range t.arrays {
		size += len(array)
	}
	if waiting.size+size > maxPipeline {
		if err := t.send(ctx, waiting); err != nil {
			return err
		}
	}
	waiting.batch.ExecPrepared(name, t.arrays, binaryFormat, nil)
	waiting.size += size
	return nil
}

// prepare returns the name of an operation's statement. A connection keeps those that it has seen.
func (t *tx) prepare(ctx context.Context, target sqlsink.Target, op row.Op) (string, error) {
	if t.prepared[op] == "" {
		ctx, cancel := t.settings.Bound(ctx)
		defer cancel()
		text := statement(target, op)
		description, err := t.conn.Conn().Prepare(ctx, text, text)
		if err != nil {
			return "", err
		}
		t.prepared[op] = description.Name
	}
	return t.prepared[op], nil
}

func (t *tx) send(ctx context.Context, waiting *pipeline) error {
	if waiting.size == 0 {
		return nil
	}
	ctx, cancel := t.settings.Bound(ctx)
	defer cancel()
	err := t.conn.Conn().PgConn().ExecBatch(ctx, &waiting.batch).Close()
	*waiting = pipeline{}
	return err
}
