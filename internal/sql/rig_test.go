package sql_test

import (
	"fmt"
	"maps"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/sluice/sluice/internal/plan"
	"github.com/sluice/sluice/internal/rows"
	"github.com/sluice/sluice/internal/rows/feed"
	"github.com/sluice/sluice/internal/sql"
	"github.com/sluice/sluice/internal/sql/functions"
	"github.com/sluice/sluice/internal/testing/testkit"
	"github.com/sluice/sluice/operators"
	"github.com/sluice/sluice/pipelines"
	"github.com/sluice/sluice/pipelines/pipelinetest"
	"github.com/sluice/sluice/source"
)

// An input's event time is its column ts, if it has one. A feed is in Debezium's format.
type input struct {
	columns, key string
	isFeed       bool
}

type catalog map[string]input

var shop = catalog{
	"orders":   {columns: "id bigint, shop string, cents bigint, price decimal(10,2), tags array<string>, buyer row<name string, age int>, ts timestamp, due timestamp"},
	"payments": {columns: "id bigint, cents bigint, ts timestamp"},
	"rates":    {columns: "shop string, rate int, ts timestamp", key: "shop"},
	"shops":    {columns: "shop string, city string", key: "shop", isFeed: true},
}

// A rig runs one query in the test kit.
type rig struct {
	*pipelinetest.Kit
	plan   *plan.Plan
	out    sql.Output
	topics map[string]*pipelinetest.Topic[string]
	once   *pipelinetest.Topic[bool]
	sink   *pipelinetest.Sink[plan.Collected]
}

func (c catalog) compile(t testing.TB, mode sql.Mode, text string) (*rig, error) {
	r := &rig{Kit: pipelinetest.New(t), plan: &plan.Plan{Zone: time.UTC, Functions: functions.Library(nil, nil)}, topics: map[string]*pipelinetest.Topic[string]{}}
	r.plan.Once = func() source.Source[bool] { r.once = pipelinetest.NewTopic[bool](r.Kit, 1); return r.once }
	outputs, err := sql.Compile(text, sql.Environment{Plan: r.plan, Mode: mode, Tables: slices.Sorted(maps.Keys(c)), Open: func(name string) (sql.Table, error) {
		if c[name].columns == "" {
			return sql.Table{}, fmt.Errorf("there is no topic %s", name)
		}
		return r.open(t, name, c[name], mode), nil
	}})
	if err == nil {
		r.out = outputs[0]
	}
	return r, err
}

func (r *rig) open(t testing.TB, name string, s input, mode sql.Mode) sql.Table {
	var row rows.Type
	testkit.Must(t, row.UnmarshalText([]byte("row<"+s.columns+">")))
	schema, topic := r.plan.Open(), pipelinetest.NewTopic[string](r.Kit, 2)
	schema.Declare(row.Columns)
	r.topics[name] = topic
	read, decode := schema, schema.FromJSON
	if s.isFeed {
		_, read = rows.NewLayout(rows.Textual, nil)
		decode = func(text string) (rows.Row, error) { return read.FromBody([]byte(text)), nil }
	}
	var table sql.Table
	var options []pipelines.SourceOption[string]
	if slices.Contains(rows.Names(row.Columns), "ts") {
		delay := 2 * time.Second
		if mode == sql.Job {
			ts, _ := r.plan.Detached(schema).Field("ts")
			table.TimeField, table.EventTime = ts.Path, func() plan.Getter[time.Time] {
				return func(r rows.Row) (time.Time, error) { v, err := ts.Eval(r); return v.Time(), err }
			}
		} else {
			delay = pipelines.AnyDelay
		}
		options = append(options, pipelines.EventTime(func(text string) (time.Time, error) {
			v, _ := rows.Parse(text)
			return time.Parse(time.RFC3339Nano, v.Get("ts").Text())
		}, delay))
	}
	stream := r.plan.Source(read, func(into *pipelines.Pipeline, _ bool) plan.Stream {
		return operators.Map(pipelines.From(into, name, topic, options...), name+" (decoded)", decode)
	})
	if table.Rows = stream; s.key == "" {
		return table
	}
	key, err := r.plan.Detached(schema).Field(s.key)
	testkit.Must(t, err)
	if keys := (plan.TableKeys{Key: []plan.Expr{key}}); s.isFeed {
		table.Rows = stream.AsFeed(name, feed.Debezium).Table(name, "", schema, keys)
	} else {
		table.Rows, table.Versions = stream.AsTable(name, keys), &stream
	}
	return table
}

func (c catalog) start(t *testing.T, mode sql.Mode, text string) *rig {
	t.Helper()
	r, err := c.compile(t, mode, text)
	if err != nil {
		t.Fatalf("%v in\n%s", err, text)
	}
	r.sink = pipelinetest.NewSink[plan.Collected](r.Kit)
	r.out.Rows.Collect("result", r.sink)
	p := pipelines.New(pipelines.Config{Name: "test"})
	r.plan.Lower(p)
	r.Start(p)
	if r.once != nil {
		r.once.Push(0, true)
	}
	return r
}

// push does nothing for a table that the query does not read.
func (r *rig) push(table string, queue int, bodies ...string) {
	if topic := r.topics[table]; topic != nil {
		topic.Push(queue, bodies...)
	}
}

// values gives the result's rows as they are now.
func (r *rig) values() (all [][]rows.Value) {
	table := map[rows.Key][]rows.Value{}
	for _, c := range r.sink.Records() {
		switch {
		case c.Deletes:
			delete(table, c.Key)
		case r.out.Changes != "":
			table[c.Key] = c.Row
		default:
			all = append(all, c.Row)
		}
	}
	return slices.AppendSeq(all, maps.Values(table))
}

var noon = time.Date(2026, 1, 1, 12, 0, 0, 0, time.UTC)

// at gives the JSON of a record so many seconds after noon.
func at(seconds float64, fields string) string {
	return fmt.Sprintf(`{"ts":%q,%s}`, noon.Add(time.Duration(seconds*1e6)*time.Microsecond).Format(time.RFC3339Nano), fields)
}

// shown sorts the rows, and gives a time as its seconds after noon.
func (r *rig) shown() string {
	var lines []string
	for _, row := range r.values() {
		cells := make([]string, len(row))
		for i, v := range row {
			if cells[i] = v.String(); v.IsNull() {
				cells[i] = "NULL"
			} else if v.Kind() == rows.Time {
				cells[i] = fmt.Sprint("@", v.Time().Sub(noon).Seconds())
			}
		}
		lines = append(lines, strings.Join(cells, " "))
	}
	slices.Sort(lines)
	return strings.Join(lines, "; ")
}
