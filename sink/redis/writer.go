package redis

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strconv"

	goredis "github.com/redis/go-redis/v9"

	"github.com/sluice/sluice/sink"
)

// A position is the first command that a task has yet to write. Only a command that has failed against
// all checks leaves it inside a record.
type position struct {
	checkpoint      int64
	record, command int
}

// A marker is a position as text. The script puts the record and the command after this prefix.
func (p position) prefix() string { return "v1 " + strconv.FormatInt(p.checkpoint, 10) + " " }

type writer struct {
	server  *server
	client  *goredis.Client
	release func()
	task    sink.Task
	key     string
	// marker is the text that Redis held when it last told, and reached is what that says.
	marker  string
	reached position
	// committed is where the last finished commit ended. A marker behind that shows that Redis has lost output.
	committed position
	resume    resumption
	chunk     chunk
	// stalled says that the last chunk ended early, at a record that may have to be refused.
	stalled bool
}

func (s *server) Open(ctx context.Context, task sink.Task, data []byte) (sink.Writer, error) {
	saved, err := decodeState(data)
	if err != nil {
		return nil, err
	}
	client, release, err := s.connect()
	if err != nil {
		return nil, err
	}
	w := &writer{server: s, client: client, release: release, task: task, key: markerKey(task.Job, task.Name)}
	if s.marks(task.Job) {
		if err := w.readMarker(ctx, saved); err != nil {
			release()
			return nil, err
		}
	}
	return w, nil
}

func (w *writer) readMarker(ctx context.Context, saved savedState) error {
	// A replica that an address leads to during a failover may be behind without any loss.
	if _, err := w.server.replicas.Survey(ctx, w.client); err != nil {
		return w.server.explain(err)
	}
	marker, err := w.client.Get(ctx, w.key).Result()
	if err != nil && !errors.Is(err, goredis.Nil) {
		return w.server.explain(err)
	}
	// A sink that has been pointed at another Redis begins afresh there.
	if marker != "" || saved.Target == w.server.Name {
		w.committed = position{checkpoint: saved.Checkpoint, record: saved.Records}
	}
	if err := w.learn(marker); err != nil {
		return err
	}
	return w.notPast(ctx, w.task.Checkpoint)
}

func (w *writer) learn(marker string) error {
	var p position
	if marker != "" {
		if _, err := fmt.Sscanf(marker, "v1 %d %d %d", &p.checkpoint, &p.record, &p.command); err != nil || p.record < 0 {
			return fmt.Errorf("%w: the marker %s in %s is damaged or was written by a newer Sluice; run that release, or delete the key and accept repeats", sink.ErrPermanent, w.key, w.server.Name)
		}
	}
	if cmp.Or(cmp.Compare(p.checkpoint, w.committed.checkpoint), cmp.Compare(p.record, w.committed.record)) < 0 {
		return fmt.Errorf("%w: %s has lost writes that it had acknowledged: task %s has committed checkpoint %d, and its marker is behind that; "+
			"set appendonly yes and appendfsync always, and then write the output again with `sluice reset`, "+
			"or run the job once with at-least-once delivery for the sink to go on without it",
			sink.ErrPermanent, w.server.Name, w.task.Name, w.committed.checkpoint)
	}
	w.marker, w.reached = marker, p
	return nil
}

func (w *writer) notPast(ctx context.Context, checkpoint int64) error {
	if w.reached.checkpoint <= checkpoint {
		return nil
	}
	if err := w.task.Held(ctx); err != nil {
		return err // a successor has raised the marker
	}
	return fmt.Errorf("%w: %s has the output of task %s up to checkpoint %d, but the checkpoint store has gone back to %d; restore the store, or delete the key %s and accept repeats",
		sink.ErrPermanent, w.server.Name, w.task.Name, w.reached.checkpoint, checkpoint, w.key)
}

func (w *writer) Prepare(context.Context, bool) (sink.Prepared, error) {
	if w.committed == (position{}) {
		return sink.Prepared{}, nil
	}
	saved := savedState{Target: w.server.Name, Checkpoint: w.committed.checkpoint, Records: w.committed.record}
	return sink.Prepared{State: saved.encode(), Settled: true}, nil
}

func (w *writer) Commit(ctx context.Context, output sink.Output) error {
	switch {
	case len(output.Records) == 0:
		return nil
	case output.Checkpoint == 0 || !w.server.marks(w.task.Job):
		return w.writeUnmarked(ctx, output.Records)
	}
	// This ends only on a write, if need be of the marker alone, so that the replicas have confirmed all before it.
	for {
		if err := w.notPast(ctx, output.Checkpoint); err != nil {
			return err
		}
		from := position{checkpoint: output.Checkpoint}
		if w.reached.checkpoint == output.Checkpoint {
			from = w.reached
		}
		if from.record > len(output.Records) {
			return fmt.Errorf("%w: the marker %s in %s is from another checkpoint %d, so the checkpoint store has gone back; restore it", sink.ErrPermanent, w.key, w.server.Name, from.checkpoint)
		}
		reply, err := w.send(ctx, w.key, output.Records, from)
		if err == nil {
			err = w.learn(reply.marker)
		}
		if err != nil {
			return err
		}
		if reply.written && w.reached.record == len(output.Records) {
			w.committed = w.reached
			return nil
		}
	}
}

// writeUnmarked remembers where it met a refusal. Each repeat of the commit would otherwise write the
// chunks before that again, with no crash to excuse it.
func (w *writer) writeUnmarked(ctx context.Context, records [][]byte) error {
	from := position{}
	if len(records) == w.resume.length && &records[0] == w.resume.list && records[w.resume.refused] == nil {
		from.record = w.resume.record
	}
	for w.resume = (resumption{}); from.record < len(records); {
		reply, err := w.send(ctx, "", records, from)
		if refusals, ok := errors.AsType[sink.Refusals](err); ok {
			w.resume = resumption{&records[0], len(records), from.record, refusals[0].Index}
		}
		if err != nil {
			return err
		}
		from.record = reply.next
	}
	return nil
}

// A resumption says where to go on in a list, if it comes back without a record that was refused.
type resumption struct {
	list                    *[]byte
	length, record, refused int
}

type outcome struct {
	// written is false if the marker was not the expected one.
	written bool
	marker  string
	next    int
}

func (w *writer) send(ctx context.Context, markerKey string, records [][]byte, from position) (outcome, error) {
	if err := w.chunk.fill(records[from.record:], from.command); err != nil {
		return outcome{}, err
	}
	reply, err := w.server.replicas.Eval(ctx, w.client,
		func(pipe goredis.Pipeliner) *goredis.Cmd {
			return pipe.Do(ctx, w.chunk.eval(markerKey, w.marker, from, w.stalled)...)
		},
		func() {
			w.server.warnOnce(w.task.Job, "Redis has replicas but refuses WAIT, so a failover can lose output")
		})
	if err != nil {
		return outcome{}, w.server.explain(err)
	}
	switch reply[0] {
	case "ok":
		next, err := strconv.Atoi(reply[2])
		w.stalled = next < from.record+w.chunk.records
		return outcome{true, reply[1], next}, err
	case "moved":
		return outcome{marker: reply[1]}, nil
	case "failed":
		return outcome{}, w.server.explain(fmt.Errorf("%s on the key %.100q: %s", reply[1], reply[2], reply[3]))
	}
	var refusals sink.Refusals
	for refusal := range slices.Chunk(reply[1:], 4) {
		index, _ := strconv.Atoi(refusal[0])
		err := fmt.Errorf("%s on the Redis key %.100q would fail: %s", refusal[1], refusal[2], refusal[3])
		refusals = append(refusals, sink.Refusal{Index: index, Err: err, Record: show(records[index])})
	}
	return outcome{}, refusals
}

func (w *writer) Close() error {
	w.release()
	return nil
}
