//go:build integration

package sqltest

import (
	"context"
	"errors"
	"fmt"
	"testing"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/sluice/sluice/internal/testing/testkit"
	"github.com/sluice/sluice/sink"
	"github.com/sluice/sluice/sink/table"
)

func storeWentBack(t *testing.T, s Server) {
	b := s.Table(t, "(id int PRIMARY KEY)", "id")
	first := b.output(Insert(1))
	b.Write([]Change{Insert(2)})
	b.Task.Checkpoint = first.Checkpoint
	_, atOpen := b.sink().Open(t.Context(), b.Task, nil)
	for _, err := range []error{atOpen, b.writer.Commit(t.Context(), first)} {
		testkit.WantError(t, err, "has checkpoint 2", "the store has gone back")
		if !errors.Is(err, sink.ErrPermanent) {
			t.Errorf("the error is not permanent: %v", err)
		}
	}
	b.Want("id", "2")

	fenced := errors.New("fenced")
	b.Task.Held = func(context.Context) error { return fenced }
	if _, err := b.sink().Open(t.Context(), b.Task, nil); !errors.Is(err, fenced) || errors.Is(err, sink.ErrPermanent) {
		t.Errorf("an owner that has been replaced gets %v", err)
	}
	b.Exec("UPDATE sluice_markers SET format = 2 WHERE job = '" + b.Task.Job.ID + "'")
	_, err := b.sink().Open(t.Context(), b.Task, nil)
	testkit.WantError(t, err, "a newer release")
}

// resume starts the job again from a checkpoint, and repeats its commit.
func (b *Table) resume(saved sink.Output) error {
	b.t.Helper()
	b.Task.Job.New, b.Task.Checkpoint = false, saved.Checkpoint
	testkit.Must(b.t, b.Check())
	writer, err := b.sink().Open(b.t.Context(), b.Task, saved.State)
	if err != nil {
		return err
	}
	b.t.Cleanup(func() { _ = writer.Close() })
	b.writer = writer
	return writer.Commit(b.t.Context(), saved)
}

func wantStop(t *testing.T, err error, parts ...string) {
	t.Helper()
	testkit.WantError(t, err, parts...)
	if !errors.Is(err, sink.ErrPermanent) {
		t.Errorf("the error is not permanent: %v", err)
	}
}

// lostMarker crashes after a task's first commit, which leaves no earlier marker to miss.
func lostMarker(t *testing.T, s Server) {
	b := s.Table(t, "(id int)", "id")
	own := newName()
	b.Mapping.Key, b.Mapping.Op, b.Config.Markers = nil, nil, own
	crashed := b.output(Insert(1))
	b.commit(crashed)
	b.Config.Markers = newName()
	for range 2 {
		wantStop(t, b.resume(crashed), "not known whether the last commit was made", own)
	}
	b.Config.Markers = own
	testkit.Must(t, b.resume(crashed))

	stoppedCleanly := b.output()
	b.Config.Markers = newName()
	testkit.Must(t, b.resume(stoppedCleanly))
	crashed = b.output(Insert(2))
	b.commit(crashed)
	b.Exec("DROP TABLE " + b.Config.Markers)
	wantStop(t, b.resume(crashed), "not known whether the last commit was made", "at-least-once")
	b.Want("id", "1", "2")
	b.Task.Job.AtLeastOnce = true
	testkit.Must(t, b.resume(crashed))
	b.Want("id", "1", "2", "2")
}

// lostCommits puts the database back by one commit, as a failover to a replica that was behind does.
func lostCommits(t *testing.T, s Server) {
	b := s.Table(t, "(id int PRIMARY KEY)", "id")
	b.Write([]Change{Insert(1)})
	b.Write([]Change{Insert(2)})
	b.Exec("DELETE FROM {t} WHERE id = 2", "UPDATE sluice_markers SET checkpoint = 1 WHERE job = '"+b.Task.Job.ID+"'")
	idle, next := b.output(), b.output(Insert(3))
	wantStop(t, b.writer.Commit(t.Context(), next), "has committed checkpoint 2", "has lost rows")
	for _, saved := range []sink.Output{idle, next} {
		wantStop(t, b.resume(saved), "has lost rows", "sluice reset")
	}
	b.Task.Job.AtLeastOnce = true
	testkit.Must(t, b.resume(next))
	accepted := b.output()
	b.Task.Job.AtLeastOnce = false
	testkit.Must(t, b.resume(accepted))
	b.Write([]Change{Insert(4)})
	b.Want("id", "1", "3", "4")
}

// holdRows locks the table's rows that match, until release is called.
func (b *Table) holdRows(condition string) (release func()) {
	tx, err := b.DB.BeginTx(b.t.Context(), nil)
	testkit.Must(b.t, err)
	_, err = tx.ExecContext(b.t.Context(), b.expand("UPDATE {t} SET n = n + 1 WHERE "+condition))
	testkit.Must(b.t, err)
	return func() { testkit.Must(b.t, tx.Rollback()) }
}

func (b *Table) awaitWaiting(count int) {
	b.t.Helper()
	testkit.Await(b.t, "commits wait for locks", func() bool { return b.query(b.Waiting)[0] == fmt.Sprint(count) })
}

// deadlock stops two tasks when each has the row that the other will want.
func deadlock(t *testing.T, s Server) {
	b := s.Table(t, "(id int PRIMARY KEY, n int)", "id", "n")
	b.Config.Markers = newName()
	b.Write([]Change{Insert(1, 0), Insert(2, 0), Insert(3, 0), Insert(4, 0)})
	release := b.holdRows("id IN (3, 4)")
	var tasks errgroup.Group
	for name, output := range map[string]sink.Output{
		"a": b.output(Upsert(1, 1), Upsert(3, 1), Upsert(2, 1), Insert(5, 1)),
		"b": b.output(Upsert(2, 1), Upsert(4, 1), Upsert(1, 1), Insert(6, 1)),
	} {
		writer := b.open(b.sink(), name)
		tasks.Go(func() error { return writer.Commit(t.Context(), output) })
	}
	b.awaitWaiting(2)
	release()
	testkit.Must(t, tasks.Wait())
	b.Want("id, n", "1|1", "2|1", "3|1", "4|1", "5|1", "6|1")
	if turns := b.query("SELECT task FROM " + b.Config.Markers + " WHERE job = ''"); len(turns) != 1 {
		t.Errorf("the loser has not taken a turn: %q", turns)
	}
}

// frozenOwner cuts an owner off, with its connection open, while it has the marker locked.
func frozenOwner(t *testing.T, s Server) {
	type freeze struct {
		op table.Op
		at string
	}
	testkit.Together(t, map[string]freeze{
		"in inserts": {table.Insert, "word 500"}, "in upserts": {table.Upsert, "word 500"}, "before it commits": {table.Insert, s.Words.Replace("{commit}")},
	}, func(t *testing.T, f freeze) {
		b := s.Table(t, "(id int PRIMARY KEY, word text)", "id", "word")
		b.Config.Timeout = 4 * time.Second
		var changes []Change
		var want []string
		for id := range 1000 {
			changes, want = append(changes, Change{f.op, []any{id, fmt.Sprint("word ", id)}}), append(want, fmt.Sprint(id))
		}
		output := b.output(changes...)

		config := b.Config
		var isFrozen func() bool
		config.URL, isFrozen = relay(t, b.URL, f.at)
		old := b.open(b.Sink(config, b.Mapping), b.Task.Name)
		testkit.Await(t, "the old owner has frozen", func() bool { return old.Commit(t.Context(), output) != nil && isFrozen() })
		testkit.Await(t, "the new owner has committed", func() bool { return b.writer.Commit(t.Context(), output) == nil })
		b.Want("id", want...)
	})
}

func sharedConnections(t *testing.T, s Server) {
	b := s.Table(t, "(id int PRIMARY KEY)", "id")
	account := b.UseAccount()
	b.Exec("GRANT ALL ON {t} TO " + account)
	b.Config.Markers, b.Config.Connections = newName(), 2
	b.Mend()
	outputs := make([]sink.Output, 20)
	for i := range outputs {
		outputs[i] = b.output(Insert(i))
	}
	connections := func() string { return b.query("SELECT count(*) FROM {sessions} = '" + account + "'")[0] }
	testkit.Must(t, b.writer.Close())
	testkit.Await(t, "the first sink has closed its connections", func() bool { return connections() == "0" })

	shared := b.sink()
	var tasks errgroup.Group
	var writers []sink.Writer
	for i, output := range outputs {
		writer := b.open(shared, fmt.Sprint(i))
		writers = append(writers, writer)
		tasks.Go(func() error { return writer.Commit(t.Context(), output) })
	}
	testkit.Must(t, tasks.Wait())
	if count := connections(); count != "1" && count != "2" {
		t.Errorf("the tasks have %s connections, want at most 2", count)
	}
	for _, writer := range writers[1:] {
		testkit.Must(t, errors.Join(writer.Close(), writer.Close()))
	}
	testkit.Must(t, errors.Join(writers[0].Commit(t.Context(), b.output(Insert(20))), writers[0].Close()))
	testkit.Await(t, "the last writer has closed the connections", func() bool { return connections() == "0" })
}
