package redis

import (
	"context"
	"crypto/rand"
	_ "embed"
	"encoding/hex"
	"fmt"
	"slices"
	"strconv"
	"time"

	goredis "github.com/redis/go-redis/v9"

	"github.com/sluice/sluice/checkpoint"
)

//go:embed store.lua
var script string

// maxBytes is the longest string that Redis takes by default.
const maxBytes = 512 << 20

var refusals = map[string]error{
	"conflict": checkpoint.ErrConflict,
	"fenced":   checkpoint.ErrFenced,
	"behind":   checkpoint.ErrBehind,
	"damaged":  checkpoint.ErrDamaged,
}

func (s *server) keys(task string) []string {
	return []string{s.prefix + "job", s.prefix + "members", s.prefix + "tasks", s.prefix + "checkpoint:" + task, s.prefix + "blobs:" + task}
}

// A step is one run of the script.
type step struct {
	name string
	// about names the task or member in a refusal.
	about string
	task  string
	// args hold no slices, since a call that its caller gave up may still be sending them.
	args []any
	// replicated steps return only when the replicas have their write.
	replicated bool
}

func onTask(name, task string, args ...any) step {
	return step{name: name, about: fmt.Sprintf("task %q", task), task: task, args: args}
}

func underLease(name string, lease checkpoint.Lease, args ...any) step {
	st := onTask(name, lease.Task, append([]any{lease.Task, lease.Epoch, toHex(lease.Token)}, args...)...)
	st.replicated = true
	return st
}

// Presence is not worth waiting for: a member that a failover forgot comes back with its next renewal.
func onMember(name string, member checkpoint.Member, args ...any) step {
	return step{name: name, about: fmt.Sprintf("member %q", member.ID), args: append([]any{toHex(member.ID), toHex(member.Token)}, args...)}
}

type session struct{ server *server }

func (s session) run(ctx context.Context, st step) ([]string, error) {
	for _, arg := range st.args {
		if text, _ := arg.(string); len(text) > maxBytes {
			return nil, fmt.Errorf("%w: %s has %d bytes to save in one piece, and Redis takes 512 MiB", checkpoint.ErrUnusable, st.about, len(text))
		}
	}
	keys, args := s.server.keys(st.task), append([]any{st.name}, st.args...)
	var reply []string
	err := s.server.onMaster(ctx, func(ctx context.Context, master *goredis.Client) (err error) {
		if st.replicated {
			reply, err = s.server.evalReplicated(ctx, master, keys, args)
		} else {
			reply, err = master.Eval(ctx, script, keys, args...).StringSlice()
		}
		return err
	})
	if err != nil {
		return nil, err
	}
	if reply[0] != "ok" {
		return nil, fmt.Errorf("%s in %s: %s: %w", st.about, s.server.store, reply[1], refusals[reply[0]])
	}
	return reply[1:], nil
}

func (s session) do(ctx context.Context, st step) error {
	_, err := s.run(ctx, st)
	return err
}

func (s session) Job(ctx context.Context) (checkpoint.Record, error) {
	reply, err := s.run(ctx, step{name: "job"})
	if err != nil || reply[0] == "0" {
		return checkpoint.Record{}, err
	}
	return checkpoint.Record{Number: toNumber(reply[0]), Data: []byte(reply[1])}, nil
}

func (s session) SaveJob(ctx context.Context, record checkpoint.Record) error {
	return s.do(ctx, step{name: "saveJob", about: "the job", args: []any{record.Number, string(record.Data)}, replicated: true})
}

func (s session) Renew(ctx context.Context, member checkpoint.Member) (checkpoint.View, error) {
	ttl := (member.TTL + time.Millisecond - 1).Milliseconds()
	reply, err := s.run(ctx, onMember("renew", member, ttl, string(member.Note)))
	if err != nil {
		return checkpoint.View{}, err
	}
	view := checkpoint.View{Job: toNumber(reply[0]), Members: map[string][]byte{}, Tasks: map[string]checkpoint.Task{}}
	tasksAt := 2 + 2*toNumber(reply[1])
	for m := range slices.Chunk(reply[2:tasksAt], 2) {
		view.Members[fromHex(m[0])] = []byte(m[1])
	}
	for t := range slices.Chunk(reply[tasksAt:], 5) {
		view.Tasks[t[0]] = checkpoint.Task{Owner: fromHex(t[1]), Epoch: toNumber(t[2]), Number: toNumber(t[3]), Done: t[4] == "1"}
	}
	return view, nil
}

func (s session) Leave(ctx context.Context, member checkpoint.Member) error {
	return s.do(ctx, onMember("leave", member))
}

func (s session) Acquire(ctx context.Context, member checkpoint.Member, task string) (checkpoint.Lease, checkpoint.Checkpoint, error) {
	token := rand.Text()
	st := onTask("acquire", task, task, toHex(member.ID), toHex(member.Token), toHex(token))
	st.replicated = true
	reply, err := s.run(ctx, st)
	if err != nil {
		return checkpoint.Lease{}, checkpoint.Checkpoint{}, err
	}
	return checkpoint.Lease{Task: task, Epoch: toNumber(reply[3]), Token: token}, toCheckpoint(reply), nil
}

func (s session) Release(ctx context.Context, lease checkpoint.Lease) error {
	return s.do(ctx, underLease("release", lease))
}

func (s session) Commit(ctx context.Context, lease checkpoint.Lease, next checkpoint.Checkpoint) error {
	return s.do(ctx, underLease("commit", lease, next.Number, next.Done, string(next.Data)))
}

func (s session) Load(ctx context.Context, task string) (checkpoint.Checkpoint, error) {
	reply, err := s.run(ctx, onTask("load", task, task))
	if err != nil {
		return checkpoint.Checkpoint{}, err
	}
	return toCheckpoint(reply), nil
}

func (s session) PutBlob(ctx context.Context, lease checkpoint.Lease, name string, data []byte) error {
	return s.do(ctx, underLease("putBlob", lease, name, string(data)))
}

func (s session) Blob(ctx context.Context, task, name string) ([]byte, error) {
	st := onTask("blob", task, name)
	st.about = fmt.Sprintf("blob %q of task %q", name, task)
	reply, err := s.run(ctx, st)
	if err != nil {
		return nil, err
	}
	return []byte(reply[0]), nil
}

func (s session) Blobs(ctx context.Context, task string) ([]string, error) {
	return s.run(ctx, onTask("blobs", task))
}

func (s session) DeleteBlobs(ctx context.Context, lease checkpoint.Lease, names []string) error {
	st := underLease("deleteBlobs", lease)
	for _, name := range names {
		st.args = append(st.args, name)
	}
	return s.do(ctx, st)
}

func (s session) Close() error { return s.server.close() }

func toCheckpoint(reply []string) checkpoint.Checkpoint {
	if reply[0] == "0" {
		return checkpoint.Checkpoint{}
	}
	return checkpoint.Checkpoint{Number: toNumber(reply[0]), Done: reply[1] == "1", Data: []byte(reply[2])}
}

func toHex(text string) string { return hex.EncodeToString([]byte(text)) }

// The script has checked the form of what fromHex and toNumber get.

func fromHex(text string) string {
	decoded, _ := hex.DecodeString(text)
	return string(decoded)
}

func toNumber(text string) int64 {
	number, _ := strconv.ParseInt(text, 10, 64)
	return number
}
