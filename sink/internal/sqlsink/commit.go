package sqlsink

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/sluice/sluice/sink"
	"github.com/sluice/sluice/sink/internal/row"
)

const firstSieve, maxSieve = 256, 4096

// A commit is one output on its way to the table, in as many tries as that takes.
type commit struct {
	*writer
	checkpoint int64
	layout     row.Layout
	// records lacks those that were refused before, and places has the index of each in the output.
	records [][]byte
	places  []int
	// sifting says that the table does not take the records all at once.
	sifting bool

	// The last try found this number in the marker, and these refusals.
	found    int64
	refusals sink.Refusals
}

func (w *writer) newCommit(output sink.Output) (_ *commit, err error) {
	c := &commit{writer: w, checkpoint: output.Checkpoint, layout: w.layout}
	if len(output.State) > 0 {
		if c.layout, err = row.ParseLayout(output.State); err != nil {
			return nil, err
		}
	}
	c.records, c.places = make([][]byte, 0, len(output.Records)), make([]int, 0, len(output.Records))
	for i, record := range output.Records {
		if record == nil {
			continue
		}
		if !c.layout.Sound(record) {
			return nil, row.ErrFormat
		}
		c.records, c.places = append(c.records, record), append(c.places, i)
	}
	return c, nil
}

// run says whether the transaction is to be committed.
func (c *commit) run(ctx context.Context, tx Tx) (_ bool, err error) {
	c.refusals = nil
	if c.checkpoint > 0 {
		if c.found, err = c.raiseMarker(ctx, tx, c.marker(), c.checkpoint); err != nil {
			return false, err
		}
		if err := c.checkNothingLost(c.found); err != nil {
			return false, err
		}
		if c.found >= c.checkpoint {
			// A commit that timed out is visible, though no standby may have it. Committing the marker again waits for one.
			return c.found == c.checkpoint, nil
		}
	}
	if last := c.lastDeadlock.Load(); last != nil && time.Since(*last) < turnTaking {
		// The turn is a marker that belongs to no job, so it holds across workers and jobs.
		if err := c.lockMarker(ctx, tx, marker{task: c.Table.Quoted}); err != nil {
			return false, err
		}
	}
	target, err := c.target(ctx, tx, c.layout)
	if err != nil {
		return false, err
	}
	if !c.sifting {
		return true, tx.Write(ctx, target, c.records)
	}
	err = c.sift(ctx, tx, target)
	return len(c.refusals) == 0, err
}

// explain gives the way out if the table does not suit rows that were saved under an earlier mapping.
func (c *commit) explain(err error) error {
	saved, present := c.layout, c.writer.layout
	if c.causeOf(err) != BadSetup || saved.Keys == present.Keys && slices.Equal(saved.Columns, present.Columns) {
		return err
	}
	if m, ok := errors.AsType[columnMisfit](err); ok {
		err = m.Unwrap()
	}
	return fmt.Errorf("%w; the waiting rows were saved with the columns %q and the key %q, and need those until a clean stop, whatever the sink has now: "+
		"make the table take them again, run the job with them, stop it cleanly, and then change both", err, saved.Columns, saved.Columns[:saved.Keys])
}

// sift writes the records in order, in pieces that halve when they fail and double when they pass. A
// record is refused only if it fails alone, with all the good ones before it applied. One pass finds
// them all, in a few tries for each that is far from the others and one for each in a row.
func (c *commit) sift(ctx context.Context, tx Tx, target Target) error {
	if err := tx.Exec(ctx, "SAVEPOINT sluice"); err != nil {
		return err
	}
	for next, size := 0, firstSieve; next < len(c.records); {
		size = min(size, len(c.records)-next)
		err := tx.Write(ctx, target, c.records[next:next+size])
		if err == nil {
			if err := tx.Exec(ctx, c.MoveSavepoint); err != nil {
				return err
			}
			next, size = next+size, min(2*size, maxSieve)
			continue
		}
		if c.causeOf(err) != BadRecord {
			return err
		}
		if err := tx.Exec(ctx, UndoPiece); err != nil {
			return err
		}
		if size == 1 {
			if err := c.refuse(ctx, tx, target, next, err); err != nil {
				return err
			}
			next++
		}
		size = max(size/2, 1)
	}
	return nil
}

func (c *commit) refuse(ctx context.Context, tx Tx, target Target, i int, refusal error) error {
	if blamer, ok := tx.(Blamer); ok {
		column, err := blamer.Blame(ctx, target, c.records[i], refusal)
		if err != nil {
			return err
		}
		if column != "" {
			refusal = fmt.Errorf("column %s: %w", column, refusal)
		}
	}
	c.refusals = append(c.refusals, sink.Refusal{Index: c.places[i], Err: refusal, Record: c.layout.Show(c.records[i])})
	return nil
}
