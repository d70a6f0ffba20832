//go:build integration

package sqltest

import (
	"fmt"
	"math/rand/v2"
	"testing"

	"github.com/sluice/sluice/internal/testing/testkit"
	"github.com/sluice/sluice/sink/table"
)

var keep = table.Keep

func keptColumns(t *testing.T, s Server) {
	b := s.Table(t, "(id int DEFAULT 9 PRIMARY KEY, city varchar(9), plan varchar(9) DEFAULT 'free')", "id", "city", "plan")
	b.Write([]Change{
		Upsert(1, "Leeds", "gold"), Upsert(1, "York", keep), Upsert(1, "York", keep), Upsert(1, keep, keep),
		Upsert(2, "Hull", keep), Upsert(3, keep, keep), Insert(4, keep, nil), Insert(keep, keep, keep), Insert(keep, keep, keep),
	}, 8)
	b.Want("id, city, plan", "1|York|gold", "2|Hull|free", "3|free", "4", "9|free")

	// A server checks the row that it would insert before it looks for the one to update.
	b = s.Table(t, "(id int PRIMARY KEY, name text NOT NULL, used int, quota int DEFAULT 0, CHECK (used <= quota))", "id", "name", "used", "quota")
	refused := b.Write([]Change{
		Upsert(1, "a", 0, 10), Upsert(2, "b", 0, 10), Upsert(1, keep, 4, 10), Upsert(2, keep, 4, 10), Upsert(1, "c", 5, keep), Upsert(2, "d", 6, keep),
		Upsert(1, keep, keep, keep), Upsert(3, keep, 0, 0), Insert(3, keep, 0, 0), Upsert(1, "e", 11, keep),
	}, 7, 8, 9)
	testkit.WantError(t, refused[7].Err, "name")
	b.Want("id, name, used, quota", "1|c|5|10", "2|d|6|10")
}

// keptInOrder compares long and short stretches of partial changes with the same ones applied singly.
func keptInOrder(t *testing.T, s Server) {
	names, definition := []string{"id"}, "(id int PRIMARY KEY"
	const width = 9 // which makes more kinds of statement than a connection keeps
	for i := range width {
		names, definition = append(names, fmt.Sprint("c", i)), definition+fmt.Sprintf(", c%d int DEFAULT -1", i)
	}
	b := s.Table(t, definition+")", names...)
	random, model := rand.New(rand.NewPCG(1, 2)), map[int][]any{}
	var changes []Change
	add := func(op table.Op, id, kept int) {
		values, row := []any{id}, model[id]
		for i := range width {
			if len(row) == i {
				row = append(row, -1)
			}
			values = append(values, keep)
			if kept>>i&1 == 0 {
				values[i+1], row[i] = len(changes), len(changes)
			}
		}
		changes, model[id] = append(changes, Change{op, values}), row
	}
	for id := range 300 {
		add(table.Insert, 100+id, 5)
	}
	for range 800 {
		kept := random.IntN(1 << width)
		for range 1 + random.IntN(3) {
			add(table.Upsert, random.IntN(20), kept)
		}
		if id := random.IntN(100); id < 20 {
			changes = append(changes, Delete(id))
			delete(model, id)
		}
	}
	b.Write(changes)
	var want []string
	for id, row := range model {
		want = append(want, fmt.Sprint(id)+fmt.Sprintf("|%d|%d|%d|%d|%d|%d|%d|%d|%d", row...))
	}
	b.Want("id, c0, c1, c2, c3, c4, c5, c6, c7, c8", want...)
}
