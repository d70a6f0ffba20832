package tablemodel

import (
	"cmp"
	"encoding/json"
	"fmt"
	"math/rand/v2"
	"slices"
	"strconv"
	"time"

	"github.com/sluice/sluice/internal/testing/fakes"
	"github.com/sluice/sluice/operators"
	"github.com/sluice/sluice/operators/tables"
	"github.com/sluice/sluice/pipelines"
)

// A row is that of every table. Group has few values, and Link names a key.
type row struct {
	ID, Group, Link, N int
}

type (
	table = tables.Table[int, row]
	rows  = map[int]row
)

type dice struct{ *rand.Rand }

func newDice(seed, stream int) dice { return dice{rand.New(rand.NewPCG(uint64(seed), uint64(stream)))} }

func (d dice) oneIn(n int) bool { return d.IntN(n) == 0 }

func pick[T any](d dice, options ...T) T { return options[d.IntN(len(options))] }

// A message is one change. Serial is its place among all that were made, which a repeat shares.
type message struct {
	Row                row
	Serial, Version    int
	At                 int64
	Deletes, Truncates bool
	// From is the key that the row had, if that was another.
	From *int
}

type inputKind string

const (
	versioned inputKind = "versions"
	byTime    inputKind = "event time"
	canal     inputKind = "Canal"
	running   inputKind = "running totals"
)

type input struct {
	name   string
	kind   inputKind
	queues [][]message
}

// A prefix is how much of each queue of each input has been read.
type prefix map[string][]int

func (g *graph) randomInput(name string) *input {
	in := &input{name: name, kind: pick(g.dice, versioned, byTime, canal, canal, running), queues: make([][]message, 1+g.IntN(3))}
	var sent []message
	for serial := range g.keys * pick(g.dice, 1, 3) {
		m := message{
			Row:    row{g.IntN(g.keys), g.IntN(g.groups), g.IntN(pick(g.dice, 2, g.keys+1)), g.IntN(50) - 10},
			Serial: serial + 1, Version: g.IntN(6), At: 1 + g.Int64N(20), Deletes: g.oneIn(5),
		}
		if in.kind == canal {
			if m.Truncates = g.oneIn(2 * g.keys); g.oneIn(8) && !m.Deletes && !m.Truncates {
				m.From = new(g.IntN(g.keys))
			}
		}
		sent = append(sent, m)
		if g.oneIn(10) {
			sent = append(sent, pick(g.dice, sent...))
		}
	}
	for _, m := range sent {
		q := g.IntN(len(in.queues))
		in.queues[q] = append(in.queues[q], m)
	}
	return in
}

// rows is the model of the input's table.
func (in *input) rows(read []int) rows {
	type placed struct {
		message
		queue, offset int
	}
	var all []placed
	for q, messages := range in.queues {
		for offset, m := range messages[:read[q]] {
			all = append(all, placed{m, q, offset})
		}
	}
	slices.SortFunc(all, func(a, b placed) int {
		ties := cmp.Or(cmp.Compare(a.At, b.At), cmp.Compare(a.offset, b.offset), cmp.Compare(a.queue, b.queue))
		return cmp.Or(map[inputKind]int{versioned: a.Version - b.Version, canal: a.Serial - b.Serial}[in.kind], ties)
	})
	result := rows{}
	for _, m := range all {
		if m.From != nil {
			delete(result, *m.From)
		}
		switch id := m.Row.ID; {
		case in.kind == running:
			result[id] = totalRow(id, result[id].N+m.Row.N)
		case m.Truncates:
			clear(result)
		case m.Deletes:
			delete(result, id)
		default:
			result[id] = m.Row
		}
	}
	return result
}

func totalRow(id, sum int) row { return row{id, (sum%3 + 3) % 3, id / 2, sum} }

func (in *input) build(p *pipelines.Pipeline, topic *fakes.Topic[message], wire *fakes.Wire) table {
	messages := pipelines.From(p, in.name, topic.Via(wire), pipelines.EventTime(func(m message) (time.Time, error) { return time.UnixMilli(m.At), nil }, 0))
	id, name := func(m message) int { return m.Row.ID }, in.name+".table"
	switch in.kind {
	case canal:
		return tables.FromFeed(operators.Map(messages, in.name+".feed", asCanal), name, "db.t", func(r row) int { return r.ID })
	case running:
		type total = operators.Update[int, int]
		totals := operators.Running(operators.KeyBy(messages, id), in.name+".sum", operators.Sum(func(m message) int { return m.Row.N }))
		latest := tables.From(totals, name, tables.Rows[int, total]{Key: func(u total) int { return u.Key }, InOrder: true})
		return tables.Map(latest, in.name+".rows", func(id int, u total) (row, error) { return totalRow(id, u.Value), nil })
	}
	how := tables.Rows[int, message]{Key: id, Deletes: func(m message) bool { return m.Deletes }}
	if in.kind == versioned {
		how.Version = func(m message) int64 { return int64(m.Version) }
	}
	return tables.Map(tables.From(messages, name, how), in.name+".rows", func(_ int, m message) (row, error) { return m.Row, nil })
}

func asCanal(m message) (feed tables.Feed, err error) {
	kind := map[bool]string{false: "UPDATE", true: "DELETE"}[m.Deletes]
	old := []map[string]string{{}}
	if m.From != nil {
		old[0]["id"] = strconv.Itoa(*m.From)
	}
	text := map[string]any{
		"database": "db", "table": "t", "type": kind, "id": m.Serial, "ts": m.Serial / 3, "old": old,
		"mysqlType": map[string]string{"id": "int", "group": "int", "link": "int", "n": "int"},
		"data":      []map[string]string{{"id": fmt.Sprint(m.Row.ID), "group": fmt.Sprint(m.Row.Group), "link": fmt.Sprint(m.Row.Link), "n": fmt.Sprint(m.Row.N)}},
	}
	if m.Truncates {
		text["type"], text["isDdl"], text["data"] = "TRUNCATE", true, nil
	}
	data, _ := json.Marshal(text)
	err = tables.Canal(nil).Decode(data, &feed)
	return feed, err
}
