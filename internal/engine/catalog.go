package engine

import (
	"context"
	"errors"
	"fmt"
	"slices"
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

// read returns the stored record, or nil.
func (c *catalog) read(ctx context.Context) (*jobRecord, error) {
	saved, err := c.session.Job(ctx)
	if err != nil || saved.Number == 0 {
		return nil, err
	}
	record, err := unmarshal[jobRecord](saved.Data)
	if err != nil {
		return nil, fmt.Errorf("the job record: %w", err)
	}
	record.number, record.format = saved.Number, versionOf(saved.Data)
	return record, nil
}

// load reads the record, if there is one, and checks it against the pipeline and the last copy.
func (c *catalog) load(ctx context.Context) error {
	known := c.current()
	record, err := c.read(ctx)
	switch {
	case err != nil || record == nil && known == nil:
		return err
	case known == nil:
	case record == nil || record.number < known.number || record.ID != known.ID && record.Scope == "":
		return wentBack("the job record")
	case record.ID != known.ID || record.version() != known.version():
		return fmt.Errorf("%w: the job was reset, restored or upgraded without this worker; start it again", checkpoint.ErrUnusable)
	}
	if found := record.differences(c.mine); len(found) > 0 {
		return fmt.Errorf("%w: it holds %w: %v", checkpoint.ErrUnusable, errOtherJob, found)
	}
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
