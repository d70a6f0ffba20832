package postgres

import (
	"context"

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
	// Each choice of kept columns has its own statement. Beyond this many, the server plans them at each use.
	maxPartial = 128
)

var binaryFormat = []int16{pgx.BinaryFormatCode}

func (t *tx) Rehearse(ctx context.Context, target sqlsink.Target, op row.Op) error {
	if err := t.Exec(ctx, "EXPLAIN "+statement(sqlsink.Run{Target: target, Op: op}), make([]any, len(target.For(op)))...); err != nil || op == row.Delete {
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
	for run := range target.Runs(records, maxRows, maxBytes) {
		if err := t.writeRun(ctx, &waiting, run); err != nil {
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

func (t *tx) writeRun(ctx context.Context, waiting *pipeline, run sqlsink.Run) error {
	if run.Op == row.Insert && len(run.Records) >= minCopy {
		may, err := t.mayCopy(ctx, run.Target)
		if err != nil {
			return err
		}
		if may {
			if err := t.send(ctx, waiting); err != nil {
				return err
			}
			return t.copy(ctx, run.Target, run.Records)
		}
	}
	statement, err := t.prepare(ctx, run)
	if err != nil {
		return err
	}
	if run.Op == row.Upsert {
		run.Records = lastOfEachKey(run.Layout, run.Records)
	}
	t.arrays, err = fillArrays(t.arrays, run.Target, run.Records)
	if err != nil {
		return err
	}
	size := statementOverhead
	if statement.name == "" {
		size += len(statement.text)
	}
	for _, array := range t.arrays {
		size += len(array)
	}
	if waiting.size+size > maxPipeline {
		if err := t.send(ctx, waiting); err != nil {
			return err
		}
	}
	if statement.name == "" {
		waiting.batch.ExecParams(statement.text, t.arrays, nil, binaryFormat, nil)
	} else {
		waiting.batch.ExecPrepared(statement.name, t.arrays, binaryFormat, nil)
	}
	waiting.size += size
	return nil
}

// A shape is all that two statements on one target differ in.
type shape struct {
	op           row.Op
	kept         string
	updatesFirst bool
}

// A prepared is a statement, which has a name if the connection keeps it.
type prepared struct{ name, text string }

func (t *tx) prepare(ctx context.Context, run sqlsink.Run) (prepared, error) {
	key := shape{run.Op, run.Kept, run.UpdatesFirst()}
	p, known := t.prepared[key]
	if known {
		return p, nil
	}
	p.text = statement(run)
	if run.Kept == "" || t.hasRoomFor(p.text) {
		ctx, cancel := t.settings.Bound(ctx)
		defer cancel()
		description, err := t.conn.Conn().Prepare(ctx, p.text, p.text)
		if err != nil {
			return p, err
		}
		p.name = description.Name
	}
	t.prepared[key] = p
	return p, nil
}

// hasRoomFor counts the statements with kept columns that the connection holds.
func (t *tx) hasRoomFor(statement string) bool {
	held := t.conn.Conn().PgConn().CustomData()
	if len(held) < maxPartial {
		held[statement] = true
	}
	return held[statement] != nil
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
