// Package reads takes a read by key to the task that holds the key, on this worker or another.
package reads

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"time"

	"github.com/sluice/sluice/internal/backoff"
	"github.com/sluice/sluice/internal/engine/format"
	"github.com/sluice/sluice/internal/flow"
	"github.com/sluice/sluice/internal/flow/shuffle"
	"github.com/sluice/sluice/internal/state"
)

// A Request is for one key, in its saved form.
type Request struct {
	From  *flow.Readable
	Key   string
	Group state.Group
}

// A Result has the row in its saved form.
type Result struct {
	Row   string
	Found bool
}

// A Router belongs to one pipeline, and outlives its runs. It is ready to use.
type Router struct {
	mu sync.Mutex
	// address is where other workers reach this one. Both are zero unless reads over the network are on.
	address string
	forward Forward

	record *format.Job
	// peers holds the tasks that other workers own, and local those that are running here.
	peers map[string]Peer
	local map[string]*Reader
}

// A Peer is another worker. Its address is empty unless it takes reads.
type Peer struct{ ID, Address string }

// Forward asks another worker.
type Forward func(ctx context.Context, address string, r Request) (Result, error)

// A Reader answers for one task.
type Reader func(context.Context, Request) (Result, error)

// ErrNotHere is the error of a worker that cannot answer for a key at this moment.
var ErrNotHere = errors.New("no worker holds the key now; the job may be starting, stopped or handing the key over")

// Connect lets workers ask each other. An empty address leaves this one able to ask, but not to be asked.
func (r *Router) Connect(address string, forward Forward) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.address, r.forward = address, forward
}

// Address is what this worker tells the others.
func (r *Router) Address() string {
	r.mu.Lock()
	defer r.mu.Unlock()
	return r.address
}

// SetOwners takes the latest news of the job.
func (r *Router) SetOwners(record *format.Job, peers map[string]Peer) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.record, r.peers = record, peers
}

// Serve has a task's reads go to a reader until the result is called.
func (r *Router) Serve(task string, read Reader) (stop func()) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.local == nil {
		r.local = map[string]*Reader{}
	}
	r.local[task] = &read
	return func() {
		r.mu.Lock()
		defer r.mu.Unlock()
		if r.local[task] == &read {
			delete(r.local, task)
		}
	}
}

// patience outlasts a lease, after which another worker has a dead one's keys.
const patience = 10 * time.Second

// Get has the form of [flow.Graph.Get].
func (r *Router) Get(ctx context.Context, from *flow.Readable, key string) (row string, found bool, _ error) {
	for began := time.Now(); ; {
		result, err := r.Try(ctx, from, key, true)
		if !errors.Is(err, ErrNotHere) || time.Since(began) > patience {
			return result.Row, result.Found, err
		} else if backoff.Sleep(ctx, 20*time.Millisecond) != nil {
			return "", false, errors.Join(ctx.Err(), err)
		}
	}
}

// Try asks once. A worker that has been asked by another does not ask a third.
func (r *Router) Try(ctx context.Context, from *flow.Readable, key string, mayForward bool) (Result, error) {
	group, err := from.GroupOf(key)
	if err != nil {
		return Result{}, err
	}
	request := Request{from, key, group}
	r.mu.Lock()
	task := r.taskOf(request)
	local, peer, forward := r.local[task], r.peers[task], r.forward
	r.mu.Unlock()
	switch {
	case local != nil:
		return (*local)(ctx, request)
	case peer.ID == "" || !mayForward:
		return Result{}, ErrNotHere
	case forward == nil || peer.Address == "":
		return Result{}, fmt.Errorf("%w; the worker %s has it, but cannot be asked until every worker has a token and an address for reads", ErrNotHere, peer.ID)
	}
	return forward(ctx, peer.Address, request)
}

func (r *Router) taskOf(request Request) string {
	if r.record == nil {
		return ""
	}
	splits := r.record.SplitsOf(request.From.Stage)
	if len(splits) == 0 {
		return r.record.TaskOf(0)
	}
	return r.record.TaskOf(splits[shuffle.PartitionOf(request.Group, len(splits))])
}
