//go:build integration

package job_test

import (
	"database/sql"
	"fmt"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/sluice/sluice/internal/testing/lab/mysqllab"
	"github.com/sluice/sluice/internal/testing/lab/postgreslab"
	"github.com/sluice/sluice/internal/testing/lab/redislab"
	"github.com/sluice/sluice/internal/testing/testkit"
)

// A tableCase is a job that writes to a table of its name, whose key is id.
type tableCase struct {
	name, columns, keys string
	// declared is the columns of the source, if it has any.
	declared string
	input    []string
	// want has the selected columns of each row.
	selected string
	want     []string
	// refusal matches the error that stops the job.
	refusal string
}

var casesForBothDatabases = []tableCase{{
	name: "digits", columns: "amount decimal(36,18), tripled decimal(36,18), doc json",
	keys: "columns: {id: id, amount: data.amount, tripled: data.amount * 3, doc: data.doc}",
	input: []string{
		`{"id":1,"data":{"amount":123456789012.345678,"doc":[0.123456789012345678,19.90]}}`,
		`{"id":2,"data":{"amount":1.123456789012345678,"doc":null}}`,
	},
	selected: "amount, tripled, replace(concat(doc), ' ', '')",
	want: []string{
		"123456789012.345678000000000000|370370367037.037034000000000000|[0.123456789012345678,19.90]",
		"1.123456789012345678|3.370370367037037034|",
	},
}, {
	name: "kept", columns: "city text, plan text", keys: "missing: keep, columns: {id: id, city: city, plan: plan}",
	input: []string{
		`{"id":1,"city":"Leeds","plan":"gold"}`, `{"id":1,"city":"York"}`,
		`{"id":2,"city":"Hull","plan":"gold"}`, `{"id":2,"plan":null}`,
	},
	selected: "id, city, plan", want: []string{"1|York|gold", "2|Hull|"},
}, {
	name: "nulled", columns: "city text, plan text", keys: "columns: {id: id, city: city, plan: plan}",
	input:    []string{`{"id":1,"city":"Leeds","plan":"gold"}`, `{"id":1,"city":"York"}`},
	selected: "id, city, plan", want: []string{"1|York|"},
}, {
	name: "offsets", columns: "at {clock}", keys: "columns: {id: id, at: at}",
	input: []string{
		`{"id":1,"at":"2025-03-01T10:00:00+08:00"}`, `{"id":2,"at":"2025-03-01T10:00:00.000+0800"}`,
		`{"id":3,"at":"2025-03-01 10:00:00+08:00"}`, `{"id":4,"at":"2025-03-01 10:00:00+08"}`,
	},
	selected: "concat(at)", want: slices.Repeat([]string{"2025-03-01 02:00:00"}, 4),
}, {
	name: "timeless", columns: "made timestamp NOT NULL", keys: "columns: {id: id, made: made}",
	input:    []string{`{"id":1}`},
	selected: "id", refusal: "offset 0.*column.*made",
}, {
	name: "declared", columns: "price decimal(18,2), day date, at {clock}, raw {bytes}",
	declared: "{id: int, price: decimal, day: date, at: timestamp, raw: bytes}",
	keys:     "zone: Asia/Shanghai, columns: {id: id, price: price, day: day, at: at, raw: raw}",
	input:    []string{`{"id":1,"price":"19.9","day":20148,"at":1740794400000,"raw":"/wA="}`},
	selected: "price, concat(day), concat(at), raw", want: []string{"19.90|2025-03-01|2025-03-01 10:00:00|\xff\x00"},
}}

func TestValuesReachPostgres(t *testing.T) {
	server, err := postgreslab.Start(t.Context(), t.TempDir())
	testkit.Must(t, err)
	defer server.Close()
	for _, c := range append([]tableCase{{
		name: "arrays", columns: "tags text[]", keys: "columns: {id: id, tags: tags}",
		input: []string{`{"id":1,"tags":["tea","green tea"]}`}, selected: "tags::text", want: []string{`{tea,"green tea"}`},
	}, {
		name: "cased", columns: "createdAt text", keys: "columns: {id: id, createdAt: createdAt}",
		input: []string{`{"id":1,"createdAt":"x"}`}, selected: "createdat", want: []string{"x"},
	}, {
		name: "blamed", columns: "title text, body text, author text", keys: "columns: {id: id, title: title, body: body, author: author}",
		input: []string{`{"id":1,"title":"t","body":"a\u0000b","author":"x"}`}, selected: "id", refusal: "offset 0.*column body",
	}}, casesForBothDatabases...) {
		c.columns = strings.NewReplacer("{clock}", "timestamp", "{bytes}", "bytea").Replace(c.columns)
		t.Run(c.name, func(t *testing.T) { c.check(t, "postgres", server.URL, server.DB) })
	}
}

func TestValuesReachMySQL(t *testing.T) {
	server, err := mysqllab.Start(t.Context(), t.TempDir())
	testkit.Must(t, err)
	defer server.Close()
	for _, c := range casesForBothDatabases {
		c.columns = strings.NewReplacer("{clock}", "datetime", "{bytes}", "blob").Replace(c.columns)
		t.Run(c.name, func(t *testing.T) { c.check(t, "mysql", server.URL, server.DB) })
	}
}

func (c tableCase) check(t *testing.T, kind, url string, db *sql.DB) {
	_, err := db.Exec("CREATE TABLE " + c.name + " (id int PRIMARY KEY, " + c.columns + ")")
	testkit.Must(t, err)
	text := strings.Replace(header, "stdout: {}", fmt.Sprintf("%s: {url: %q, table: %s, key: id, %s}", kind, url, c.name, c.keys), 1)
	if c.declared != "" {
		text += "    columns: " + c.declared + "\n"
	}
	_, err = run(t, text, c.input...)
	if (err != nil) != (c.refusal != "") || !regexp.MustCompile(c.refusal).MatchString(fmt.Sprint(err)) {
		t.Errorf("the job ended with %v, want the refusal %q", err, c.refusal)
	}
	if got := selectRows(t, db, "SELECT "+c.selected+" FROM "+c.name+" ORDER BY id"); !slices.Equal(got, c.want) {
		t.Errorf("got %q\nwant %q", got, c.want)
	}
}

// selectRows joins the cells of each row with bars. Null is empty.
func selectRows(t *testing.T, db *sql.DB, query string) (lines []string) {
	rows, err := db.Query(query)
	testkit.Must(t, err)
	defer rows.Close()
	names, _ := rows.Columns()
	for rows.Next() {
		cells, texts := make([]any, len(names)), make([]string, len(names))
		for i := range cells {
			cells[i] = new(sql.NullString)
		}
		testkit.Must(t, rows.Scan(cells...))
		for i, cell := range cells {
			texts[i] = cell.(*sql.NullString).String
		}
		lines = append(lines, strings.Join(texts, "|"))
	}
	testkit.Must(t, rows.Err())
	return lines
}

// Jobs once added in floating point, so their keys hold whatever Redis makes of that, or takes for it.
func TestExactSumsGoOnFromFloatsInRedis(t *testing.T) {
	server := redislab.Start(t)
	client, ctx := server.Client(), t.Context()
	testkit.Must(t, client.IncrByFloat(ctx, "small", 1e-7).Err())
	testkit.Must(t, client.HIncrByFloat(ctx, "totals", "large", 1e18).Err())
	testkit.Must(t, client.Set(ctx, "seeded", "1.25E7", 0).Err())
	const exactly = ", by: amount, numbers: decimal}"
	_, err := run(t, redisJob(strings.TrimPrefix(server.URL(), "redis://"),
		`increment: {key: '"new"'`+exactly, `increment: {key: '"small"'`+exactly, `increment: {key: '"seeded"'`+exactly,
		`increment: {key: '"totals"', field: '"large"'`+exactly,
	), `{"amount":0.1}`, `{"amount":0.20}`, `{"amount":12345678901234567.89}`)
	testkit.Must(t, err)
	got := append(client.MGet(ctx, "new", "small", "seeded").Val(), client.HGet(ctx, "totals", "large").Val())
	if want := "[12345678901234568.19 12345678901234568.1900001 12345678913734568.19 1012345678901234568.19]"; fmt.Sprint(got) != want {
		t.Errorf("got %v\nwant %s", got, want)
	}
}
