//go:build integration

package sqltest

import (
	"encoding/json"
	"testing"
	"time"

	"github.com/sluice/sluice/internal/testing/testkit"
)

const timeColumns = "(id int PRIMARY KEY, instant {instant}, clock {clock}, day date)"

func atAll(id int, at any) Change { return Insert(id, at, at, at) }

func timeSpellings(t *testing.T, s Server) {
	b := s.Table(t, timeColumns, "id", "instant", "clock", "day")
	var changes []Change
	for id, text := range []string{
		"2025-03-01T06:00:00.5+08:00", "2025-03-01T06:00:00.500+0800", "2025-03-01 06:00:00.5+08:00", "2025-03-01 06:00:00,5+08",
		"2025/2/28 22:00:00.5", "Feb 28, 2025, 10:00:00.5 PM", "2025-03-01T06:00:00.5[Asia/Shanghai]",
		"01/02/2024", "2025-03-01 06:00:00 CST", "250301", "2025-03-01 at 06:00+08",
	} {
		changes = append(changes, atAll(id, text))
	}
	refused := b.Write(changes, 7, 8, 9, 10)
	testkit.WantError(t, refused[7].Err, "column instant", "ambiguous")
	b.Exec("DELETE FROM {t} WHERE instant <> '2025-02-28 22:00:00.5{utc}' OR clock <> '2025-02-28 22:00:00.5'")
	const day = "|2025-02-28"
	b.Want("id, day", "0"+day, "1"+day, "2"+day, "3"+day, "4"+day, "5"+day, "6"+day)
}

func namedZone(t *testing.T, s Server) {
	b := s.Table(t, timeColumns, "id", "instant", "clock", "day")
	zone, err := time.LoadLocation("America/New_York")
	testkit.Must(t, err)
	b.Config.Zone = zone
	refused := b.Write([]Change{
		atAll(0, "2026-01-01T03:00:00Z"), atAll(1, "2026-07-01 12:00:00"), atAll(2, "2026-11-01T05:30:00Z"), atAll(3, "2026-11-01T06:30:00Z"),
		atAll(4, "2026-11-01 01:30:00"),
		Insert(5, nil, "2026-03-08 02:30:00", nil), // A reading of a clock needs no instant.
	}, 4)
	testkit.WantError(t, refused[4].Err, "column instant", "repeats")
	b.Want("id, left(concat(clock), 16), day, CASE instant WHEN '2026-01-01 03:00:00{utc}' THEN 'a' WHEN '2026-07-01 16:00:00{utc}' THEN 'b' "+
		"WHEN '2026-11-01 05:30:00{utc}' THEN 'c' WHEN '2026-11-01 06:30:00{utc}' THEN 'd' END",
		"0|2025-12-31 22:00|2025-12-31|a", "1|2026-07-01 12:00|2026-07-01|b", "2|2026-11-01 01:30|2026-11-01|c", "3|2026-11-01 01:30|2026-11-01|d", "5|2026-03-08 02:30")
}

func exactNumbers(t *testing.T, s Server) {
	type n = json.Number
	b := s.Table(t, "(id bigint PRIMARY KEY, amount decimal(36,18), doc json, day date)", "id", "amount", "doc", "day")
	b.Write([]Change{
		Upsert(n("1"), n("123456789012.345678"), json.RawMessage(`[0.123456789012345678]`), nil),
		Upsert(n("5.00"), n("-999999999999999999.123456789012345678"), []any{n("19.90")}, nil),
		Upsert(n("9.007199254740993e15"), n("1.123456789012345678e2"), json.RawMessage(`"text"`), nil),
		Upsert("6.0", nil, nil, nil), Delete(n("60e-1")),
		Upsert(n("7.01"), nil, nil, nil),
		Upsert(8, n("1e18"), nil, nil),
		Upsert(9, nil, nil, n("20260304")),
	}, 5, 6, 7)
	b.Want("id, amount, doc", "1|123456789012.345678000000000000|[0.123456789012345678]",
		"5|-999999999999999999.123456789012345678|[19.90]", `9007199254740993|112.345678901234567800|"text"`)
}

func missingTime(t *testing.T, s Server) {
	b := s.Table(t, "(id int PRIMARY KEY, made timestamp NOT NULL DEFAULT CURRENT_TIMESTAMP)", "id", "made")
	refused := b.Write([]Change{Insert(1, "2026-03-04"), Insert(2, nil), Upsert(1, nil)}, 1, 2)
	testkit.WantError(t, refused[1].Err, "made")
	b.Want("id, made", "1|2026-03-04 00:00:00")
}

func refusalsNameTheColumn(t *testing.T, s Server) {
	columns := []string{"id", "word", "amount", "small", "doc", "body"}
	b := s.Table(t, "(id int PRIMARY KEY, word varchar(3), amount decimal(4,2), small smallint, doc json, body text)", columns...)
	var changes []Change
	for i, bad := range []any{"x", "four", 100, 40000, "{", "\xff"} {
		values := []any{i, "one", 1, nil, "{}", "text"}
		values[i] = bad
		changes = append(changes, Upsert(values...))
	}
	for i, refusal := range b.Write(changes, 0, 1, 2, 3, 4, 5) {
		testkit.WantError(t, refusal.Err, columns[i])
	}
}
