//go:build integration

package sqltest

import (
	"fmt"
	"math"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/sluice/sluice/internal/testing/testkit"
)

func values(t *testing.T, s Server) {
	b := s.Table(t, "(id bigint PRIMARY KEY, price decimal(30,10), ratio double precision, flag smallint, word char(3), doc json)", "id", "price", "ratio", "flag", "word", "doc")
	b.Write([]Change{
		Upsert(int64(math.MaxInt64), "12345678901234567890.0123456789", 0.1, true, "😀店😀", []any{[]any{[]any{int64(1<<53 + 1)}}}),
		Upsert("-9223372036854775808", uint64(math.MaxUint64), "2.5", false, 123, "[true]"),
		Upsert(0, 0.25, nil, 1000.0, nil, nil),
		Upsert("9223372036854775808", nil, nil, nil, nil, nil),
		Upsert(1.5, nil, nil, nil, nil, nil),
		Upsert(2, "1x", nil, nil, nil, nil),
		Upsert(3, nil, nil, 40000, nil, nil),
		Upsert(4, nil, nil, nil, "four", nil),
		Upsert(5, nil, nil, nil, "\xff", nil),
		Upsert(6, nil, nil, nil, nil, "{"),
		Upsert(7, nil, nil, "", nil, nil),
	}, 3, 4, 5, 6, 7, 8, 9, 10)
	b.Want("id, price, ratio, flag, word, doc",
		"9223372036854775807|12345678901234567890.0123456789|0.1|1|😀店😀|[[[9007199254740993]]]",
		"-9223372036854775808|18446744073709551615.0000000000|2.5|0|123|[true]",
		"0|0.2500000000|1000")

	b = s.Table(t, "(id int PRIMARY KEY, data {blob})", "id", "data")
	want := []string{"\x00\xff\\x41", `\x41`, ""}
	b.Write([]Change{Insert(0, []byte(want[0])), Insert(1, want[1]), Insert(2, []byte(nil))})
	if got := b.query("SELECT data FROM {t} ORDER BY id"); !slices.Equal(got, want) {
		t.Errorf("got %q, want %q", got, want)
	}
}

func times(t *testing.T, s Server) {
	b := s.Table(t, "(id int PRIMARY KEY, instant {instant}, clock {clock}, day date)", "id", "instant", "clock", "day")
	b.Config.Zone = time.FixedZone("China", 8*3600)
	same := func(id int, at any) Change { return Insert(id, at, at, at) }
	b.Write([]Change{
		same(0, time.Date(2024, 2, 29, 20, 0, 0, 123456000, time.UTC)),
		same(1, "2024-02-29T15:00:00.123456-05:00"),
		same(2, "2024-03-01 04:00:00.123456"),
		same(3, 20240301),
		same(4, "2024-02-30 00:00:00"),
	}, 3, 4)
	b.Exec("DELETE FROM {t} WHERE instant <> '2024-02-29 20:00:00.123456{utc}'")
	const local = "|2024-03-01 04:00:00.123456|2024-03-01"
	b.Want("id, clock, day", "0"+local, "1"+local, "2"+local)
}

func hostileText(t *testing.T, s Server) {
	const name = "a\"b`c'?$1%s;--"
	quote := s.Words.Replace("{quote}")
	quoted := quote + strings.ReplaceAll(name, quote, quote+quote) + quote
	b := s.Table(t, "(id varchar(100) PRIMARY KEY, "+quoted+" text)", "id", name)
	b.Exec("ALTER TABLE {t} RENAME TO " + quoted)
	plain := b.Config.Table
	b.Config.Table, b.Config.Markers, b.Task.Name = name, name+"m", name
	var changes []Change
	var want []string
	for _, text := range []string{"'); DROP TABLE sluice_markers; --", `\' OR 1=1 #`, `{"a",NULL}`, "NULL", `\N`, "", "?$1%s", "a\r\n\tb", "😀"} {
		changes, want = append(changes, Upsert(text, text), Delete(text+"' OR ''='")), append(want, text+"|"+text)
	}
	changes = append(changes, Upsert("nul", "a\x00b"))
	if s.HoldsNUL {
		b.Write(changes)
		want = append(want, "nul|a\x00b")
	} else {
		b.Write(changes, len(changes)-1)
	}
	b.Config.Table = plain
	b.Exec("ALTER TABLE " + quoted + " RENAME TO {t}")
	b.Want("id, "+quoted, want...)
}

// keysOfEveryType deletes a key beside one that a loose comparison would take for it.
func keysOfEveryType(t *testing.T, s Server) {
	for _, test := range []struct {
		columnType string
		kept, gone any
		malformed  any
	}{
		{"bigint", "9007199254740992", "9007199254740993", "9007199254740992x"},
		{"int", 0, "1", "x"},
		{"decimal(30,2)", "12345678901234567890.01", "12345678901234567890.015", "12345678901234567890.01x"},
		{"varchar(3)", "01", 1, "01\xff"},
		{"{clock}", "2024-01-01 00:00:00.000001", "2024-01-01T01:00:00+01:00", "2024-01-01 00:00:00.000001?x"},
		{"double precision", 0, 0.1, "x"},
	} {
		for _, key := range [][]string{{"id"}, {"n", "id"}} {
			t.Run(fmt.Sprint(test.columnType, key), func(t *testing.T) {
				b := s.Table(t, "(id "+test.columnType+", n int, PRIMARY KEY ("+strings.Join(key, ",")+"))", "id", "n")
				b.Mapping.Key = key
				b.Write([]Change{Insert(test.kept, 1), Insert(test.gone, 1), Upsert(test.gone, 1), Delete(test.gone, 1), Delete(test.gone, 2)})
				b.Write([]Change{Delete(test.malformed, 1)}, 0)
				if len(key) == 1 {
					b.Write([]Change{Upsert(test.malformed, keep), Upsert(test.kept, keep)}, 0)
				}
				b.Want("id", fmt.Sprint(test.kept))
			})
		}
	}
}

// manyColumns has more values than a statement may have parameters, and more bytes than fit in a packet.
func manyColumns(t *testing.T, s Server) {
	names, cells := []string{"id", "body"}, []any{0, strings.Repeat("x", 5000)}
	for i := range 200 {
		names, cells = append(names, fmt.Sprint("c", i)), append(cells, i)
	}
	b := s.Table(t, "(id int PRIMARY KEY, body text, "+strings.Join(names[2:], " int, ")+" int)", names...)
	var changes []Change
	var want []string
	for id := range 1200 {
		cells[0] = id
		if id == 600 {
			cells[1] = ""
		}
		changes, want = append(changes, Upsert(slices.Clone(cells)...)), append(want, fmt.Sprint(id, "|", len(cells[1].(string)), "|199"))
	}
	b.Write(changes)
	b.Want("id, length(body), c199", want...)
}

func changedMapping(t *testing.T, s Server) {
	b := s.Table(t, "(id int PRIMARY KEY, a text, b text)", "id", "a", "b")
	saved := b.output(Upsert(1, "a", "b"))
	testkit.Must(t, b.writer.Close())
	b.Map("id", "b")
	b.writer = b.open(b.sink(), b.Task.Name)
	b.commit(saved)
	b.Want("id, a, b", "1|a|b")
	b.Write([]Change{Upsert(1, "new")})
	b.Want("id, a, b", "1|a|new")
}

func changedUnderWaitingRows(t *testing.T, s Server) {
	for _, test := range []struct {
		change, undo, fault string
		columns             []string
	}{
		{"RENAME COLUMN a TO b", "RENAME COLUMN b TO a", "there is no column", []string{"id", "b"}},
		{"ADD COLUMN b int NOT NULL", "DROP COLUMN b", "needs a value", []string{"id", "a", "b"}},
	} {
		b := s.Table(t, "(id int PRIMARY KEY, a text)", "id", "a")
		saved := b.output(Upsert(1, "a"))
		b.Exec("ALTER TABLE {t} " + test.change)
		b.Map(test.columns...)
		testkit.Must(t, b.Check())
		b.writer = b.open(b.sink(), b.Task.Name)
		err := b.writer.Commit(t.Context(), saved)
		testkit.WantError(t, err, test.fault, `columns ["id" "a"] and the key ["id"]`, "clean stop")
		if strings.Contains(err.Error(), "or run:") {
			t.Errorf("the error repeats the advice that was followed: %v", err)
		}
		b.Exec("ALTER TABLE {t} " + test.undo)
		b.commit(saved)
		b.Want("id, a", "1|a")
	}
}
