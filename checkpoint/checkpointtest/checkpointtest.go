// Package checkpointtest is the conformance suite of the [checkpoint.Store] contract.
package checkpointtest

import (
	"bytes"
	"crypto/rand"
	"errors"
	"log/slog"
	"maps"
	"testing"
	"time"

	"github.com/sluice/sluice/checkpoint"
)

// Run checks a store that several sessions can share, and whose members lapse. Every test uses job
// keys of its own, so the store need not be empty.
func Run(t *testing.T, store checkpoint.Store) {
	RunExclusive(t, store)
	run(t, store, map[string]func(*fixture){
		"SessionsShareAJob": sessionsShareAJob,
		"LapsedMember":      lapsedMember,
	})
}

// RunExclusive checks a store whose lock is the lease, and so has one session at a time.
func RunExclusive(t *testing.T, store checkpoint.Store) {
	run(t, store, map[string]func(*fixture){
		"JobRecord":        jobRecord,
		"Members":          members,
		"Ownership":        ownership,
		"OneWinner":        oneWinner,
		"Commit":           commit,
		"Fencing":          fencing,
		"UnknownLease":     unknownLease,
		"Blobs":            blobs,
		"AnyNamesAndBytes": anyNamesAndBytes,
		"Reopen":           reopen,
		"ContextAndClose":  contextAndClose,
	})
}

func run(t *testing.T, store checkpoint.Store, tests map[string]func(*fixture)) {
	for name, test := range tests {
		t.Run(name, func(t *testing.T) {
			f := &fixture{T: t, store: store, job: rand.Text()}
			f.session = f.open(f.job)
			test(f)
		})
	}
}

type fixture struct {
	*testing.T
	store   checkpoint.Store
	job     string
	session checkpoint.Session
}

func (f *fixture) open(job string) checkpoint.Session {
	f.Helper()
	session, err := f.store.Open(f.Context(), checkpoint.Job{Key: job, Logger: slog.New(slog.DiscardHandler)})
	f.ok(err)
	f.Cleanup(func() { f.ok(session.Close()) })
	return session
}

func (f *fixture) switchTo(job string) {
	f.Helper()
	f.ok(f.session.Close())
	f.session = f.open(job)
}

func (f *fixture) ok(err error) {
	f.Helper()
	f.fails(err, nil)
}

func (f *fixture) fails(err, want error) {
	f.Helper()
	if !errors.Is(err, want) {
		f.Fatalf("got error %v, want %v", err, want)
	}
}

func (f *fixture) join(id string) checkpoint.Member {
	f.Helper()
	member := checkpoint.Member{ID: id, Token: rand.Text(), TTL: time.Hour}
	f.renew(member)
	return member
}

func (f *fixture) renew(member checkpoint.Member) checkpoint.View {
	f.Helper()
	view, err := f.session.Renew(f.Context(), member)
	f.ok(err)
	return view
}

// acquire expects the task to come with the given epoch and checkpoint.
func (f *fixture) acquire(member checkpoint.Member, task string, epoch int64, want checkpoint.Checkpoint) checkpoint.Lease {
	f.Helper()
	lease, last, err := f.session.Acquire(f.Context(), member, task)
	f.ok(err)
	if lease.Task != task || lease.Epoch != epoch || lease.Token == "" {
		f.Fatalf("got lease %+v, want task %q at epoch %d", lease, task, epoch)
	}
	f.sameCheckpoint(last, want)
	return lease
}

func (f *fixture) cannotAcquire(member checkpoint.Member, task string) {
	f.Helper()
	_, _, err := f.session.Acquire(f.Context(), member, task)
	f.fails(err, checkpoint.ErrConflict)
}

func (f *fixture) expectCheckpoint(task string, want checkpoint.Checkpoint) {
	f.Helper()
	got, err := f.session.Load(f.Context(), task)
	f.ok(err)
	f.sameCheckpoint(got, want)
}

func (f *fixture) sameCheckpoint(got, want checkpoint.Checkpoint) {
	f.Helper()
	if got.Number != want.Number || got.Done != want.Done || !bytes.Equal(got.Data, want.Data) {
		f.Fatalf("got checkpoint %d (done %v) %.40q, want %d (done %v) %.40q", got.Number, got.Done, got.Data, want.Number, want.Done, want.Data)
	}
}

func (f *fixture) expectJob(number int64, data string) {
	f.Helper()
	got, err := f.session.Job(f.Context())
	f.ok(err)
	if got.Number != number || string(got.Data) != data {
		f.Fatalf("got job record %d %q, want %d %q", got.Number, got.Data, number, data)
	}
}

func (f *fixture) expectTask(viewer checkpoint.Member, task string, want checkpoint.Task) {
	f.Helper()
	if got := f.renew(viewer).Tasks[task]; got != want {
		f.Fatalf("the view shows task %q as %+v, want %+v", task, got, want)
	}
}

func (f *fixture) expectMembers(viewer checkpoint.Member, want map[string]string) {
	f.Helper()
	got := f.renew(viewer).Members
	if !maps.EqualFunc(got, want, func(note []byte, want string) bool { return string(note) == want }) {
		f.Fatalf("the view shows members %q, want %q", got, want)
	}
}

func (f *fixture) expectBlobs(task string, want map[string]string) {
	f.Helper()
	names, err := f.session.Blobs(f.Context(), task)
	f.ok(err)
	got := map[string]string{}
	for _, name := range names {
		data, err := f.session.Blob(f.Context(), task, name)
		f.ok(err)
		got[name] = string(data)
	}
	if len(names) != len(want) || !maps.Equal(got, want) {
		f.Fatalf("task %q has blobs %.40q, want %.40q", task, got, want)
	}
}

// cannotWrite tries every fenced call.
func (f *fixture) cannotWrite(lease checkpoint.Lease, next int64, want error) {
	f.Helper()
	f.fails(f.session.Commit(f.Context(), lease, saved(next, "refused")), want)
	f.fails(f.session.PutBlob(f.Context(), lease, "refused", nil), want)
	f.fails(f.session.DeleteBlobs(f.Context(), lease, []string{"kept"}), want)
}

var none checkpoint.Checkpoint

func saved(number int64, data string) checkpoint.Checkpoint {
	return checkpoint.Checkpoint{Number: number, Data: []byte(data)}
}

func record(number int64, data string) checkpoint.Record {
	return checkpoint.Record{Number: number, Data: []byte(data)}
}
