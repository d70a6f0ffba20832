//go:build integration

package sql_test

import (
	dbsql "database/sql"
	"flag"
	"fmt"
	"maps"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"github.com/sluice/sluice/internal/rows"
	"github.com/sluice/sluice/internal/sql"
	"github.com/sluice/sluice/internal/testing/lab/postgreslab"
	"github.com/sluice/sluice/internal/testing/testkit"
)

var (
	queries   = flag.Int("queries", 300, "how many random queries to compare with PostgreSQL")
	firstSeed = flag.Int("seed", 0, "the seed of the first")
)

const baseColumns = "id bigint, k int, n bigint, m decimal(8,2), s string, f boolean"

// The rows of a and b change and are deleted, and those of c and d are only added.
var relational = catalog{
	"a": {columns: baseColumns, key: "id", isFeed: true}, "b": {columns: baseColumns, key: "id", isFeed: true}, "c": {columns: baseColumns}, "d": {columns: baseColumns},
}

func TestRandomQueriesAgreeWithPostgres(t *testing.T) {
	server, err := postgreslab.Start(t.Context(), t.TempDir())
	testkit.Must(t, err)
	defer server.Close()
	answers, withRows := 0, 0
	for seed := *firstSeed; seed < *firstSeed+*queries; seed++ {
		t.Run(fmt.Sprint(seed), func(t *testing.T) {
			g := &generator{Rand: rand.New(rand.NewPCG(uint64(seed), 0))}
			text, _ := g.query(1+g.IntN(2), nil)
			ours := variants.ReplaceAllString(text, "$1")
			r, held := relational.start(t, sql.Job, ours), map[string]map[int]string{"a": {}, "b": {}, "c": {}, "d": {}}
			for round := range 4 {
				g.change(r, held, round)
				want := askPostgres(t, server.DB, held, variants.ReplaceAllString(text, "$2"))
				if got := canonical(r.values()); !slices.Equal(got, want) {
					t.Fatalf("after round %d of\n%s\nover %v\ngot  %v\nwant %v", round, ours, held, got, want)
				}
				answers, withRows = answers+min(round, 1), withRows+min(round, len(want), 1)
			}
		})
	}
	t.Logf("%d answers over some input, of which %d had rows", answers, withRows)
	if answers > 400 && withRows < answers/2 {
		t.Error("too few had any for the comparison to say much")
	}
}

// change does nothing in the first round, since no input has an answer too.
func (g *generator) change(r *rig, held map[string]map[int]string, round int) {
	for i := range min(round, 1) * (16 + g.IntN(16)) {
		table, id := pick(g, baseTables...), g.IntN(6)
		row, before := g.row(id), held[table][id]
		switch {
		case !relational[table].isFeed:
			held[table][len(held[table])] = row
			r.push(table, g.IntN(2), row)
		case before != "" && g.oneIn(3):
			delete(held[table], id)
			r.push(table, 0, fmt.Sprintf(`{"op":"d","before":%s,"after":null,"source":{"db":"d","table":"t"},"ts_ms":%d}`, before, 100*round+i))
		default:
			held[table][id] = row
			r.push(table, 0, fmt.Sprintf(`{"op":"u","before":null,"after":%s,"source":{"db":"d","table":"t"},"ts_ms":%d}`, row, 100*round+i))
		}
		if g.oneIn(10) {
			r.Checkpoint()
		}
	}
	if g.oneIn(2) {
		r.Crash()
	}
}

func askPostgres(t *testing.T, db *dbsql.DB, held map[string]map[int]string, query string) []string {
	var tables []string
	for _, name := range baseTables {
		tables = append(tables, fmt.Sprintf(`%s AS MATERIALIZED (SELECT * FROM json_to_recordset('[%s]') AS r(%s))`,
			name, strings.Join(slices.Collect(maps.Values(held[name])), ","), strings.Replace(baseColumns, "string", `text COLLATE "C"`, 1)))
	}
	var answer string
	if err := db.QueryRow(fmt.Sprintf("WITH %s SELECT COALESCE(json_agg(q), '[]') FROM (%s) q", strings.Join(tables, ", "), query)).Scan(&answer); err != nil {
		t.Fatalf("%v in\n%s", err, query)
	}
	list, err := rows.Parse(answer)
	testkit.Must(t, err)
	var all [][]rows.Value
	for _, object := range list.Items() {
		var row []rows.Value
		for _, f := range object.Fields() {
			row = append(row, f.Value)
		}
		all = append(all, row)
	}
	return canonical(all)
}

func canonical(all [][]rows.Value) (lines []string) {
	for _, row := range all {
		lines = append(lines, rows.KeyOf(rows.OfList(row)).Text)
	}
	slices.Sort(lines)
	return lines
}
