//go:build integration

package sqltest

import (
	"testing"

	"github.com/sluice/sluice/internal/testing/lab/crashes"
	"github.com/sluice/sluice/internal/testing/lab/daemon"
	"github.com/sluice/sluice/internal/testing/testkit"
	"github.com/sluice/sluice/sink"
	"github.com/sluice/sluice/sink/sinktest"
	"github.com/sluice/sluice/sink/table"
)

// Numbered maps the records of the conformance suite and the crash test. They are plain inserts with
// no key, so only the marker keeps them from repeating.
var Numbered = table.Mapping[sinktest.Record]{Columns: []table.Column[sinktest.Record]{
	table.Text("task", func(r sinktest.Record) string { return r.Task }),
	table.Int("number", func(r sinktest.Record) int { return r.Number }),
	table.Bool("bad", func(r sinktest.Record) bool { return r.Bad }),
}}

// RunNumbered runs those two. Open is given a table's name, a space and the URL.
func (s Server) RunNumbered(t *testing.T, open func(address string) sink.Sink[sinktest.Record], process *daemon.Daemon) {
	t.Run("Conformance", func(t *testing.T) {
		sinktest.Run(t, func(t *testing.T) sinktest.Target {
			name, visible := s.numberedTable(t)
			return sinktest.Target{Sink: open(name + " " + s.URL), Visible: visible, Refuses: true}
		})
	})
	t.Run("Crashes", func(t *testing.T) {
		name, visible := s.numberedTable(t)
		s.DB.SetMaxIdleConns(0) // The restart would leave dead ones.
		crashes.Run(t, crashes.Target{Address: name + " " + s.URL, Visible: visible, Restart: func() { testkit.Must(t, process.Restart(t.Context())) }})
	})
}

// numberedTable makes a table that refuses the bad records, and returns a reader of it.
func (s Server) numberedTable(t *testing.T) (name string, visible func() []sinktest.Record) {
	name = s.Table(t, "(place serial PRIMARY KEY, task text, number int, bad boolean, CHECK (NOT bad))", "task").Config.Table
	return name, func() (records []sinktest.Record) {
		rows, err := s.DB.QueryContext(t.Context(), "SELECT task, number FROM "+name+" ORDER BY place")
		testkit.Must(t, err)
		defer rows.Close()
		for rows.Next() {
			var r sinktest.Record
			testkit.Must(t, rows.Scan(&r.Task, &r.Number))
			records = append(records, r)
		}
		testkit.Must(t, rows.Err())
		return records
	}
}
