//go:build integration

package job_test

import (
	"database/sql"
	"fmt"
	"strings"
	"testing"

	"github.com/sluice/sluice/internal/testing/lab/mysqllab"
	"github.com/sluice/sluice/internal/testing/lab/postgreslab"
	"github.com/sluice/sluice/internal/testing/testkit"
)

const tableSink = `
  %s:
    url: %s
    table: orders
    key: id
    op: type
    zone: "+08:00"
    columns:
      id: data.id
      price: data.price
      note: data.note
      extra: data.extra
      changed: date("1970-01-01") + duration(string(ts) + "ms")`

func TestAChangeFeedReachesPostgres(t *testing.T) {
	server, err := postgreslab.Start(t.Context(), t.TempDir())
	testkit.Must(t, err)
	defer server.Close()
	applyChangeFeed(t, "postgres", server.URL, server.DB, "timestamp(3)")
}

func TestAChangeFeedReachesMySQL(t *testing.T) {
	server, err := mysqllab.Start(t.Context(), t.TempDir())
	testkit.Must(t, err)
	defer server.Close()
	applyChangeFeed(t, "mysql", server.URL, server.DB, "datetime(3)")
}

func applyChangeFeed(t *testing.T, kind, url string, db *sql.DB, timeType string) {
	_, err := db.Exec("CREATE TABLE orders (id bigint PRIMARY KEY, price decimal(30,2), note text, extra json, changed " + timeType + ")")
	testkit.Must(t, err)
	text := strings.Replace(header, " {stdout: {}}", fmt.Sprintf(tableSink, kind, url), 1)
	_, err = run(t, text,
		`{"type":"INSERT","ts":1,"data":{"id":"9007199254740993","price":1.5,"note":"old"}}`,
		`{"type":"INSERT","ts":2,"data":{"id":9007199254740992}}`,
		`{"type":"UPDATE","ts":1700000000123,"data":{"id":9007199254740993,"price":"12345678901234567890.12","note":null,"extra":{"a":["😀"]}}}`,
		`{"type":"DELETE","data":{"id":"9007199254740992"}}`,
		`{"type":"ALTER"}`)
	testkit.WantError(t, err, "offset 4", `type is the text "ALTER", but op must be`)
	var count int
	var got string
	testkit.Must(t, db.QueryRow("SELECT count(*), min(concat_ws('|', id, price, coalesce(note, 'null'), extra, changed)) FROM orders").Scan(&count, &got))
	const want = `9007199254740993|12345678901234567890.12|null|{"a":["😀"]}|2023-11-15 06:13:20.123`
	got = strings.Replace(got, `": `, `":`, 1)
	if count != 1 || got != want { // MySQL adds a space
		t.Errorf("got %d rows, such as %s, want only %s", count, got, want)
	}
}
