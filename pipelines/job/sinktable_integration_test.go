//go:build integration

package job_test

import (
	"database/sql"
	"encoding/json"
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

func TestEveryMySQLTypeIsMirroredFromCanal(t *testing.T) {
	server, err := mysqllab.Start(t.Context(), t.TempDir())
	testkit.Must(t, err)
	defer server.Close()
	// Each has its type, the value as SQL, and the text that Canal sends for it.
	columns := [][3]string{
		{"bigint(20) unsigned", "18446744073709551615", "18446744073709551615"}, {"tinyint(1)", "-3", "-3"}, {"year(4)", "2026", "2026"},
		{"decimal(30,2)", "-12345678901234567890.10", "-12345678901234567890.10"}, {"double", "1.5e-300", "1.5E-300"}, {"float", "3.14", "3.14"},
		{"bit(9)", "b'100000010'", "258"}, {"blob", "x'89504E4700E88CB6'", "\u0089PNG\x00è\u008c¶"}, {"binary(3)", "x'61'", "a"},
		{"varchar(9)", "'茶😀'", "茶😀"}, {"text", "NULL", ""}, {"json", `'{"b": 1.10, "a": []}'`, `{"b": 1.10, "a": []}`},
		{"enum('2','1')", "'2'", "1"}, {"set('a','b','c')", "'a,c'", "5"},
		{"date", "'0000-00-00'", "0000-00-00"}, {"time(3)", "'-838:59:58.500'", "-838:59:58.500"},
		{"datetime(6)", "'1969-03-04 10:00:01.000005'", "1969-03-04 10:00:01.000005"}, {"timestamp", "'2026-03-04 10:00:01'", "2026-03-04 10:00:01"},
		{"point", "point(1, 0)", "\x00\x00\x00\x00\x01\x01\x00\x00\x00\x00\x00\x00\x00\x00\x00ð?\x00\x00\x00\x00\x00\x00\x00\x00"},
	}
	types, row := map[string]string{"id": "int"}, map[string]any{"id": "1"}
	var definitions, values, mapping string
	for i, c := range columns {
		name := fmt.Sprint("c", i)
		definitions, values, mapping = definitions+", "+name+" "+c[0]+" NULL", values+", "+c[1], mapping+", "+name+": "+name
		if types[name], row[name] = c[0], c[2]; c[2] == "" {
			row[name] = nil
		}
	}
	for _, statement := range []string{"CREATE TABLE origin (id int PRIMARY KEY" + definitions + ")", "CREATE TABLE mirror LIKE origin", "INSERT INTO origin VALUES (1" + values + ")"} {
		_, err = server.DB.Exec(statement)
		testkit.Must(t, err)
	}
	message, err := json.Marshal(map[string]any{"type": "INSERT", "table": "origin", "mysqlType": types, "data": []any{row}})
	testkit.Must(t, err)
	to := fmt.Sprintf("mysql: {url: %q, table: mirror, columns: {id: id%s}}", server.URL, mapping)
	_, err = run(t, strings.Replace(header, "stdout: {}", to, 1)+"    format: canal\n    key: id\n", string(message))
	testkit.Must(t, err)
	for i, c := range columns {
		var got, want sql.NullString
		testkit.Must(t, server.DB.QueryRow(fmt.Sprintf("SELECT cast(m.c%d AS binary), cast(o.c%[1]d AS binary) FROM mirror m, origin o", i)).Scan(&got, &want))
		if got != want {
			t.Errorf("%s: got %q, want %q", c[0], got.String, want.String)
		}
	}
}

func TestKeysThatACollationConfusesDoNotOverwriteEachOther(t *testing.T) {
	server, err := mysqllab.Start(t.Context(), t.TempDir())
	testkit.Must(t, err)
	defer server.Close()
	for i, charset := range []string{"utf8mb4", "latin1"} {
		for _, statement := range []string{
			fmt.Sprintf("CREATE TABLE t%d (name varchar(9), day int, n int, PRIMARY KEY (name, day)) CHARACTER SET %s", i, charset),
			fmt.Sprintf("INSERT INTO t%d VALUES ('Zoë', 1, 1), ('Bö', 1, 1), ('Cy', 1, 1)", i),
		} {
			_, err = server.DB.Exec(statement)
			testkit.Must(t, err)
		}
		job := strings.Replace(header, "stdout: {}", fmt.Sprintf("mysql: {url: %q, table: t%d}", server.URL, i), 1) +
			"    key: [name, day]\n    columns: {name: string, day: bigint, n: bigint}\nsteps: {filter: n > 0}\n"
		_, err = run(t, job, `{"name":"zoë","day":1,"n":0}`, `{"name":"Bö","day":1,"n":0}`, `{"name":"Cy","day":1,"n":2}`)
		testkit.Must(t, err)
		_, err = run(t, job, `{"name":"ZOË","day":1,"n":5}`)
		testkit.WantError(t, err, "differs only in case", "utf8mb4_nopad_bin")
		var got string
		testkit.Must(t, server.DB.QueryRow(fmt.Sprintf("SELECT group_concat(name, n ORDER BY name) FROM t%d", i)).Scan(&got))
		if got != "Cy2,Zoë1" {
			t.Errorf("in %s, got %s", charset, got)
		}
	}
}
