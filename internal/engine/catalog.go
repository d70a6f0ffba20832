package engine

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync"

	"github.com/sluice/sluice/checkpoint"
)

// A catalog is a worker's copy of the job record.
type catalog struct {
	session checkpoint.Session
	mine    *jobRecord // what this worker's pipeline would save

	mu     sync.Mutex
	record *jobRecord // nil until there is one, and never changed in place
}

// errOtherJob is an answer from the store, so it is not retried.
var errOtherJob = fmt.Errorf("%w: it holds a job that this pipeline does not match", checkpoint.ErrUnusable)

func (c *catalog) current() *jobRecord {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.record
}

func (c *catalog) adopt(record *jobRecord) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.record == nil || record.number > c.record.number {
		c.record = record
	}
}

// load reads the record, if there is one, and checks it against the pipeline and the last copy.
func (c *catalog) load(ctx context.Context) error {
	known := c.current()
	saved, err := c.session.Job(ctx)
	switch {
	case err != nil:
		return err
	case known != nil && saved.Number < known.number:
		return wentBack("the job record")
	case saved.Number == 0:
		return nil
	}
	record, err := unmarshal[jobRecord](saved.Data)
	if err != nil {
		return fmt.Errorf("the job record: %w", err)
	}
	if known != nil && record.ID != known.ID {
		return wentBack("the job record")
	}
	if differences := record.differences(c.mine); len(differences) > 0 {
		return fmt.Errorf("%w: %s; undo the change, or run this as a new job with its own group or store", errOtherJob, strings.Join(differences, ", and "))
	}
	record.number = saved.Number
	c.adopt(record)
	return nil
}

// create saves the first record, or takes that of a worker which was quicker.
func (c *catalog) create(ctx context.Context, record *jobRecord) error {
	err := c.session.SaveJob(ctx, checkpoint.Record{Number: 1, Data: marshal(record)})
	if err != nil && !errors.Is(err, checkpoint.ErrConflict) {
		return err
	}
	if err = c.load(ctx); err == nil && c.current() == nil {
		return wentBack("the job record")
	}
	return err
}

// amend saves a change to the record's splits or sinks, starting again if another worker saves first.
func (c *catalog) amend(ctx context.Context, change func(*jobRecord)) error {
	for {
		if err := c.load(ctx); err != nil {
			return err
		}
		known := c.current()
		next := *known
		next.Splits, next.Sinks, next.Retired = slices.Clone(known.Splits), slices.Clone(known.Sinks), slices.Clone(known.Retired)
		if change(&next); slices.Equal(next.Splits, known.Splits) && slices.Equal(next.Sinks, known.Sinks) {
			return nil
		}
		next.number++
		err := c.session.SaveJob(ctx, checkpoint.Record{Number: next.number, Data: marshal(&next)})
		if err == nil {
			c.adopt(&next)
		}
		if !errors.Is(err, checkpoint.ErrConflict) {
			return err
		}
	}
}

func wentBack(what string) error {
	return fmt.Errorf("%w: %s is missing or older than this worker has seen; restore the store's latest data before you start the job again",
		checkpoint.ErrBehind, what)
}
