//go:build integration

package sqltest

import (
	"errors"
	"fmt"
	"math/rand/v2"
	"strings"
	"testing"

	"github.com/sluice/sluice/internal/testing/testkit"
	"github.com/sluice/sluice/sink"
	"github.com/sluice/sluice/sink/table"
)

// randomChanges compares the table with a map that takes the changes one by one. Keys are spelt in several ways.
func randomChanges(t *testing.T, s Server) {
	random := rand.New(rand.NewPCG(1, 2))
	b, model := s.Table(t, "(id int PRIMARY KEY, n int CHECK (n >= 0))", "id", "n"), map[int]int{}
	for round := range 12 {
		var changes []Change
		for op := table.Upsert; len(changes) < 400; {
			if random.IntN(1+round*2) == 0 {
				op = []table.Op{table.Insert, table.Upsert, table.Upsert, table.Delete}[random.IntN(4)]
			}
			id, n := random.IntN(30), random.IntN(1000)-20
			changes = append(changes, Change{op, []any{[]any{id, fmt.Sprint(id), fmt.Sprint("0", id)}[random.IntN(1+round%3)], n, id}})
		}
		refused := b.commit(b.output(changes...))
		for i, change := range changes {
			n, id := change.Values[1].(int), change.Values[2].(int)
			_, taken := model[id]
			_, wasRefused := refused[i]
			switch bad := change.Op != table.Delete && n < 0 || change.Op == table.Insert && taken; {
			case bad != wasRefused && (!bad || !replacedLater(changes[i:])):
				t.Fatalf("round %d, change %d, %v: refused is %v, want %v", round, i, change, wasRefused, bad)
			case change.Op == table.Delete:
				delete(model, id)
			case !bad:
				model[id] = n
			}
		}
		var want []string
		for id, n := range model {
			want = append(want, fmt.Sprint(id, "|", n))
		}
		b.Want("id, n", want...)
	}
}

// replacedLater says whether the first change is an upsert that a sink may leave out.
func replacedLater(changes []Change) bool {
	for i, change := range changes {
		if change.Op != table.Upsert {
			break
		}
		if i > 0 && change.Values[0] == changes[0].Values[0] {
			return true
		}
	}
	return false
}

func equalKeys(t *testing.T, s Server) {
	b := s.Table(t, "(id varchar(9) COLLATE {anycase} PRIMARY KEY, n int)", "id", "n")
	b.Write([]Change{
		Upsert("a", 1), Upsert("A", 2), Upsert("a", 3), Upsert("b", 1), Upsert("b", 2), Upsert("B", 3),
		Upsert("c", 1), Delete("C"), Delete("d"), Upsert("D", 1), Insert("d", 2),
	}, 10)
	b.Want("lower(id), n", "a|3", "b|3", "d|1")
}

func refusedAfterAGoodChange(t *testing.T, s Server) {
	b := s.Table(t, "(id int PRIMARY KEY, n int CHECK (n >= 0))", "id", "n")
	refused := b.Write([]Change{Upsert(1, 1), Upsert(1, 2), Upsert(2, 1), Upsert(1, -1), Upsert(1, -2)}, 3, 4)
	b.Want("id, n", "1|2", "2|1")
	if got, want := refused[3].Record, `{"op":"upsert","row":{"id":1,"n":-1}}`; got != want {
		t.Errorf("the dead letter has %s, want %s", got, want)
	}
}

func constraints(t *testing.T, s Server) {
	b := s.Table(t, "(id int PRIMARY KEY, mail varchar(9) NOT NULL UNIQUE, boss int, FOREIGN KEY (boss) REFERENCES {t} (id) {deferred})", "id", "mail", "boss")
	// Row 2 can take the address only between the two changes of row 1.
	b.Write([]Change{Upsert(1, "x", nil)})
	b.Write([]Change{Upsert(1, "y", nil), Upsert(2, "x", 1), Upsert(1, "z", nil)})
	refused := b.Write([]Change{Upsert(3, "x", nil), Upsert(4, nil, nil), Upsert(5, "v", 99), Delete(1), Upsert(6, "w", 2), Upsert(6, "z", 2)}, 0, 1, 2, 3, 5)
	testkit.WantError(t, refused[0].Err, "unique")
	b.Want("id, mail, boss", "1|z", "2|x|1", "6|w|2")
}

func manyRefusals(t *testing.T, s Server) {
	b := s.Table(t, "(id int PRIMARY KEY, word varchar(3))", "id", "word")
	var changes []Change
	var want []string
	for id := range 6000 {
		if id%100 == 0 || id >= 5000 {
			changes = append(changes, Insert(id, strings.Repeat("x", 4)))
		} else {
			changes, want = append(changes, Insert(id, "x")), append(want, fmt.Sprint(id))
		}
	}
	output := b.output(changes...)
	refusals, _ := errors.AsType[sink.Refusals](b.writer.Commit(t.Context(), output))
	if len(refusals) != len(changes)-len(want) {
		t.Fatalf("one commit has found %d refusals, want all %d", len(refusals), len(changes)-len(want))
	}
	b.Want("id")
	for _, r := range refusals {
		output.Records[r.Index] = nil
	}
	testkit.Must(t, b.writer.Commit(t.Context(), output))
	b.Want("id", want...)
}

// alteredTable blames no record for what has been done to the table.
func alteredTable(t *testing.T, s Server) {
	b := s.Table(t, "(id int PRIMARY KEY, n smallint)", "id", "n")
	b.Write([]Change{Upsert(0, 0)})
	for i, test := range []struct{ harm, mend string }{
		{"ALTER TABLE {t} RENAME TO {t}_old", "ALTER TABLE {t}_old RENAME TO {t}"},
		{"ALTER TABLE {t} DROP COLUMN n", "ALTER TABLE {t} ADD COLUMN n smallint"},
		{"ALTER TABLE {t} ADD COLUMN more int NOT NULL", "ALTER TABLE {t} ALTER COLUMN more SET DEFAULT 0"},
	} {
		b.Exec("DELETE FROM {t}", test.harm)
		retry := b.WantSetback(Upsert(i, 7))
		b.Exec(test.mend)
		retry()
		b.Want("id, n", fmt.Sprint(i, "|7"))
	}
	b.Exec("ALTER TABLE {t} DROP COLUMN n", "ALTER TABLE {t} ADD COLUMN n text")
	b.Write([]Change{Upsert(2, "007")})
	b.Want("id, n", "2|007")
}
