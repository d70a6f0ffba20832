package engine

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/sluice/sluice/checkpoint"
	"github.com/sluice/sluice/internal/backoff"
)

// errRunning is the refusal of whatever needs the job to stand still.
var errRunning = errors.New("the job has running workers")

// A custody is a command's hold on every task of a job, so that no worker can start one.
type custody struct {
	*job
	member checkpoint.Member
	// stored is nil if there is no job.
	stored *storedJob
	leases []checkpoint.Lease
	// release frees the tasks.
	release func()
}

// visitor returns a member that gets no tasks.
func (j *job) visitor() checkpoint.Member {
	member := newMember(j.Lease)
	member.Note = note{Leaving: true, Visitor: true}.encode()
	return member
}

func (j *job) leaveStore(ctx context.Context, member checkpoint.Member) {
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), shortWait)
	defer cancel()
	_ = j.catalog.session.Leave(ctx, member) // or else it lapses
}

func workersIn(view checkpoint.View) []string {
	return slices.DeleteFunc(slices.Sorted(maps.Keys(view.Members)), func(id string) bool { return decodeNote(view.Members[id]).Visitor })
}

// takeCustody waits for other commands, and for the leases of workers that were killed. It gives up
// with no error and no custody if the job record is no longer wanted.
func (j *job) takeCustody(ctx context.Context, wanted func(*jobRecord) bool) (*custody, error) {
	c := &custody{job: j, member: j.visitor()}
	present, cancel := context.WithCancel(ctx)
	var renewing sync.WaitGroup
	renewing.Go(func() {
		for backoff.Sleep(present, j.Lease/4) == nil {
			_, _ = j.catalog.session.Renew(present, c.member) // a lapse shows as a fenced write
		}
	})
	c.release = sync.OnceFunc(func() {
		cancel()
		renewing.Wait()
		j.leaveStore(ctx, c.member)
	})
	for patience := time.Now().Add(j.Lease + time.Second); ; {
		unwanted := false
		err := j.storeBriefly(ctx, func(ctx context.Context) error {
			view, err := j.catalog.session.Renew(ctx, c.member)
			if err != nil {
				return err
			}
			record, err := j.catalog.read(ctx)
			if unwanted = err == nil && wanted != nil && !wanted(record); err != nil || unwanted {
				return err
			}
			if workers := workersIn(view); len(workers) > 0 {
				return fmt.Errorf("%w (%s)", errRunning, strings.Join(workers, ", "))
			}
			return c.acquire(ctx, record)
		})
		if err == nil && !unwanted {
			if c.stored, err = j.look(ctx); err == nil {
				return c, nil
			}
		}
		if errors.Is(err, checkpoint.ErrConflict) || errors.Is(err, errRunning) && time.Now().Before(patience) {
			if err = backoff.Sleep(ctx, renewEvery); err == nil {
				continue
			}
		}
		c.release()
		return nil, err
	}
}

// acquire takes the tasks in one order, so of two commands one gets them all.
func (c *custody) acquire(ctx context.Context, record *jobRecord) error {
	if c.leases = nil; record == nil {
		return nil
	}
	for _, task := range record.tasks() {
		lease, _, err := record.within(c.catalog.session).Acquire(ctx, c.member, task.name)
		if err != nil {
			return err
		}
		c.leases = append(c.leases, lease)
	}
	now, err := c.catalog.read(ctx)
	if err == nil && (now == nil || now.number != record.number) {
		c.leaveStore(ctx, c.member)
		return checkpoint.ErrConflict
	}
	return err
}

// saveJob replaces the job record, if the tasks are still held.
func (c *custody) saveJob(ctx context.Context, record *jobRecord) error {
	if record.number = 1; c.stored != nil {
		record.number += c.stored.number
	}
	return c.storeBriefly(ctx, func(ctx context.Context) error {
		for _, lease := range c.leases {
			if err := c.catalog.session.DeleteBlobs(ctx, lease, nil); err != nil {
				return err
			}
		}
		return c.catalog.session.SaveJob(ctx, checkpoint.Record{Number: record.number, Data: marshal(record)})
	})
}

// sweep empties the tasks that a new job record has no use for. A store cannot forget their names.
func (c *custody) sweep(ctx context.Context, record *jobRecord) {
	session, empty := c.catalog.session, marshal(new(taskRecord))
	err := c.storeBriefly(ctx, func(ctx context.Context) error {
		view, err := session.Renew(ctx, c.member)
		for _, task := range record.tasks() {
			delete(view.Tasks, record.Scope+task.name)
		}
		for name := range view.Tasks {
			err = errors.Join(err, c.empty(ctx, name, empty))
		}
		return err
	})
	if err != nil {
		c.Log.Warn("cannot remove checkpoints that are no longer needed; they do no harm", "error", err)
	}
}

func (c *custody) empty(ctx context.Context, task string, empty []byte) error {
	session := c.catalog.session
	lease, saved, err := session.Acquire(ctx, c.member, task)
	if err != nil || slices.Equal(saved.Data, empty) {
		return err
	}
	blobs, err := session.Blobs(ctx, task)
	if err == nil {
		err = session.DeleteBlobs(ctx, lease, blobs)
	}
	if err != nil {
		return err
	}
	return session.Commit(ctx, lease, checkpoint.Checkpoint{Number: saved.Number + 1, Data: empty, Done: true})
}
