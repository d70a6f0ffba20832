package store

import (
	"context"
	"crypto/rand"
	"encoding/json"
	"fmt"
	"maps"
	"os"
	"slices"
	"strings"
	"time"

	"github.com/sluice/sluice/checkpoint"
	"github.com/sluice/sluice/internal/engine/format"
	"github.com/sluice/sluice/internal/engine/job"
	"github.com/sluice/sluice/internal/observe"
)

// RenewEvery is how often a member renews its leases, and so how soon it hears of the others.
const RenewEvery = 250 * time.Millisecond

// NewMember returns a member with an id of its own.
func NewMember(lease time.Duration) checkpoint.Member {
	host, _ := os.Hostname()
	token := strings.ToLower(rand.Text())
	// Containers share host names and process ids, so the random part is what sets workers apart.
	return checkpoint.Member{ID: fmt.Sprintf("%s-%d-%s", host, os.Getpid(), token[:6]), Token: token, TTL: lease}
}

// A Heartbeat is what a member tells the others with each renewal.
type Heartbeat struct {
	// Leaving says that the member takes no more tasks.
	Leaving bool `json:"leaving,omitempty"`
	// Command says that it is no worker.
	Command bool `json:"visitor,omitempty"`
	// Checkpointed is when its task that is furthest behind last had all its work saved, in Unix milliseconds.
	Checkpointed int64 `json:"checkpointed,omitempty"`
	// Watermarks holds, for each alignment group, the lowest among its queues that have more to read.
	Watermarks map[string]int64 `json:"floors,omitempty"`
	// Address is where it takes reads by key, if it does.
	Address string `json:"address,omitempty"`
	// Targets and Version are digests of where its sinks lead, and of its steps.
	Targets []string        `json:"targets,omitempty"`
	Version string          `json:"version,omitempty"`
	Verdict observe.Verdict `json:"verdict,omitzero"`
}

// Encode returns a member's note.
func (h Heartbeat) Encode() []byte {
	data, _ := json.Marshal(h) // this type always encodes
	return data
}

// HeartbeatOf takes what it cannot read as an empty heartbeat, since no result depends on one.
func HeartbeatOf(view checkpoint.View, member string) (h Heartbeat) {
	_ = json.Unmarshal(view.Members[member], &h)
	return h
}

// Workers names the members that are no commands.
func Workers(view checkpoint.View) []string {
	return slices.DeleteFunc(slices.Sorted(maps.Keys(view.Members)), func(id string) bool { return HeartbeatOf(view, id).Command })
}

// Leave frees a member's tasks, even if the context has ended. After an error its leases lapse by themselves.
func (s *Store) Leave(ctx context.Context, member checkpoint.Member) error {
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), job.ShortWait)
	defer cancel()
	return s.Session.Leave(ctx, member)
}

// Tasks returns the part of the store that holds a job's tasks. A job that replaces another files its
// tasks apart, so that saving its record is the one step that switches from the old to the new.
func (s *Store) Tasks(of *format.Job) checkpoint.Session {
	if of.Scope == "" {
		return s.Session
	}
	return scoped{s.Session, of.Scope}
}

type scoped struct {
	checkpoint.Session
	prefix string
}

func (s scoped) Renew(ctx context.Context, member checkpoint.Member) (checkpoint.View, error) {
	view, err := s.Session.Renew(ctx, member)
	all := view.Tasks
	view.Tasks = map[string]checkpoint.Task{}
	for name, task := range all {
		if name, inScope := strings.CutPrefix(name, s.prefix); inScope {
			view.Tasks[name] = task
		}
	}
	return view, err
}

func (s scoped) Acquire(ctx context.Context, member checkpoint.Member, task string) (checkpoint.Lease, checkpoint.Checkpoint, error) {
	return s.Session.Acquire(ctx, member, s.prefix+task)
}

func (s scoped) Load(ctx context.Context, task string) (checkpoint.Checkpoint, error) {
	return s.Session.Load(ctx, s.prefix+task)
}

func (s scoped) Blob(ctx context.Context, task, name string) ([]byte, error) {
	return s.Session.Blob(ctx, s.prefix+task, name)
}

func (s scoped) Blobs(ctx context.Context, task string) ([]string, error) {
	return s.Session.Blobs(ctx, s.prefix+task)
}
