//go:build integration

package sqltest

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"maps"
	"net/url"
	"slices"
	"strings"
	"testing"

	"github.com/sluice/sluice/internal/testing/testkit"
	"github.com/sluice/sluice/sink"
	"github.com/sluice/sluice/sink/internal/sqlsink"
	"github.com/sluice/sluice/sink/table"
)

// A Table is a new table with a sink for it. Its statements call it {t}.
type Table struct {
	Server
	Config  sqlsink.Config
	Mapping table.Mapping[Change]
	Task    sink.Task
	Log     testkit.Log

	t      *testing.T
	writer sink.Writer
}

func newName() string { return "t" + strings.ToLower(rand.Text()[:12]) }

// Table makes a table, and maps the given columns, of which the first is the key.
func (s Server) Table(t *testing.T, definition string, columns ...string) *Table {
	t.Helper()
	b := &Table{Server: s, t: t, Config: sqlsink.Config{URL: s.URL, Table: newName()}}
	b.Task = sink.Task{Job: sink.Job{ID: rand.Text(), Sink: "out", New: true, Logger: b.Log.Logger()}, Name: "only", Held: context.Cause}
	b.Map(columns...)
	b.Exec("CREATE TABLE {t} " + definition)
	return b
}

// Map sets the columns, for writers that are opened from now on.
func (b *Table) Map(columns ...string) {
	b.Mapping = table.Mapping[Change]{Key: columns[:1], Op: func(c Change) (table.Op, error) { return c.Op, nil }}
	for i, name := range columns {
		b.Mapping.Columns = append(b.Mapping.Columns, table.Dynamic(name, func(c Change) (any, error) { return c.Values[i], nil }))
	}
}

func (b *Table) expand(statement string) string {
	return b.Words.Replace(strings.ReplaceAll(statement, "{t}", b.Config.Table))
}

// Exec runs statements.
func (b *Table) Exec(statements ...string) {
	b.t.Helper()
	for _, statement := range statements {
		_, err := b.DB.ExecContext(b.t.Context(), b.expand(statement))
		testkit.Must(b.t, err)
	}
}

func (b *Table) query(statement string) (cells []string) {
	b.t.Helper()
	rows, err := b.DB.QueryContext(b.t.Context(), b.expand(statement))
	testkit.Must(b.t, err)
	defer rows.Close()
	for rows.Next() {
		var cell string
		testkit.Must(b.t, rows.Scan(&cell))
		cells = append(cells, cell)
	}
	testkit.Must(b.t, rows.Err())
	return cells
}

// Want compares the table's rows in any order. Each is the given expressions, joined by | and without nulls.
func (b *Table) Want(expressions string, want ...string) {
	b.t.Helper()
	got := b.query("SELECT concat_ws('|', " + expressions + ") FROM {t}")
	slices.Sort(got)
	if !slices.Equal(got, slices.Sorted(slices.Values(want))) {
		b.t.Errorf("the table has %d rows, want %d:\n%.2000s\n%.2000s", len(got), len(want), fmt.Sprintf("%q", got), fmt.Sprintf("%q", want))
	}
}

func (b *Table) sink() sink.Sink[Change] { return b.Sink(b.Config, b.Mapping) }

// Check runs the sink's.
func (b *Table) Check() error { return b.sink().Check(b.t.Context(), b.Task.Job) }

// wantUnfit expects Check to stop the job, and returns what it says.
func (b *Table) wantUnfit(parts ...string) string {
	b.t.Helper()
	err := b.Check()
	testkit.WantError(b.t, err, parts...)
	if !errors.Is(err, sink.ErrPermanent) {
		b.t.Errorf("the error is not permanent: %v", err)
	}
	return err.Error()
}

func (b *Table) open(s sink.Sink[Change], name string) sink.Writer {
	b.t.Helper()
	task := b.Task
	task.Name = name
	writer, err := s.Open(b.t.Context(), task, nil)
	testkit.Must(b.t, err)
	b.t.Cleanup(func() { _ = writer.Close() })
	return writer
}

// output prepares the next checkpoint.
func (b *Table) output(changes ...Change) sink.Output {
	b.t.Helper()
	s := b.sink()
	if b.writer == nil {
		testkit.Must(b.t, b.Check())
		b.writer = b.open(s, b.Task.Name)
	}
	prepared, err := b.writer.Prepare(b.t.Context(), false)
	testkit.Must(b.t, err)
	b.Task.Checkpoint++
	output := sink.Output{Checkpoint: b.Task.Checkpoint, State: prepared.State}
	for _, change := range changes {
		record, err := s.Encode(nil, change)
		testkit.Must(b.t, err)
		output.Records = append(output.Records, record)
	}
	if prepared.Plan != nil && len(changes) > 0 {
		output.State, err = prepared.Plan(b.t.Context(), output.Records)
		testkit.Must(b.t, err)
	}
	return output
}

// commit leaves out what is refused, as a job that skips bad records does.
func (b *Table) commit(output sink.Output) map[int]sink.Refusal {
	b.t.Helper()
	refused := map[int]sink.Refusal{}
	for {
		err := b.writer.Commit(b.t.Context(), output)
		refusals, ok := errors.AsType[sink.Refusals](err)
		if !ok {
			testkit.Must(b.t, err)
			return refused
		}
		for _, r := range refusals {
			refused[r.Index], output.Records[r.Index] = r, nil
		}
	}
}

// Write commits changes, of which just those at the given places must be refused.
func (b *Table) Write(changes []Change, bad ...int) map[int]sink.Refusal {
	b.t.Helper()
	refused := b.commit(b.output(changes...))
	if got := slices.Sorted(maps.Keys(refused)); !slices.Equal(got, bad) {
		b.t.Errorf("refused %v, want %v: %.2000s", got, bad, fmt.Sprint(refused))
	}
	return refused
}

// WantSetback commits changes, which must fail twice with an error that the job retries. It returns the next retry.
func (b *Table) WantSetback(changes ...Change) (retry func()) {
	b.t.Helper()
	output := b.output(changes...)
	for try := range 2 {
		err := b.writer.Commit(b.t.Context(), output)
		if _, refused := errors.AsType[sink.Refusals](err); err == nil || refused || errors.Is(err, sink.ErrPermanent) {
			b.t.Fatalf("try %d gave %v, want an error that blames no record and does not stop the job", try, err)
		}
	}
	return func() { testkit.Must(b.t, b.writer.Commit(b.t.Context(), output)) }
}

const password = "hunter2/?#@%"

// UseAccount makes an account with no rights, and gives it to the sink.
func (b *Table) UseAccount() (name string) {
	name = newName()
	b.Exec("CREATE USER " + name + " {password} '" + password + "'")
	address, err := url.Parse(b.URL)
	testkit.Must(b.t, err)
	address.User = url.User(name)
	b.Config.URL, b.Config.Password = address.String(), password
	return name
}
