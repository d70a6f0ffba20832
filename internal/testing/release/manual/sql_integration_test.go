//go:build integration

package manual

import (
	"database/sql"
	"net/url"
	"os"
	"strings"
	"testing"
	"time"

	"github.com/sluice/sluice/internal/testing/lab/mysqllab"
	"github.com/sluice/sluice/internal/testing/lab/postgreslab"
	"github.com/sluice/sluice/internal/testing/testkit"
	"github.com/sluice/sluice/operators"
	"github.com/sluice/sluice/operators/tables"
	"github.com/sluice/sluice/pipelines"
	"github.com/sluice/sluice/sink/mysql"
	"github.com/sluice/sluice/sink/postgres"
	"github.com/sluice/sluice/sink/table"
)

// prepare runs the statements and then the page's own, and sets DATABASE_URL for an account that may make no table.
func prepare(t *testing.T, db *sql.DB, serverURL, page, statements string) {
	for statement := range strings.SplitSeq(statements+strings.Join(testkit.Snippets(t, page, "sql"), ""), ";\n") {
		if statement != "" {
			_, err := db.ExecContext(t.Context(), statement)
			testkit.Must(t, err)
		}
	}
	address, err := url.Parse(serverURL)
	testkit.Must(t, err)
	address.User = url.UserPassword("sluice", "secret")
	t.Setenv("DATABASE_URL", address.String())
}

func wantText(t *testing.T, db *sql.DB, query, wanted string) {
	t.Helper()
	var got string
	testkit.Must(t, db.QueryRowContext(t.Context(), query).Scan(&got))
	want(t, got, wanted)
}

func TestThePostgresSink(t *testing.T) {
	server, err := postgreslab.Start(t.Context(), t.TempDir())
	testkit.Must(t, err)
	defer server.Close()
	prepare(t, server.DB, server.URL, "docs/connectors/postgres.md", `CREATE USER sluice PASSWORD 'secret';
CREATE TABLE orders (id text PRIMARY KEY, price numeric, paid timestamp);
GRANT SELECT, INSERT, UPDATE, DELETE ON orders TO sluice;
`)
	p, orders := jobOf(t, first, second, Order{ID: "c", Price: "1", Placed: noon}, Order{ID: "c", Cancelled: true, Placed: noon})

	pipelines.To(orders, "out", postgres.New(postgres.Config{URL: os.Getenv("DATABASE_URL"), Table: "orders"}, table.Mapping[Order]{
		Key: []string{"id"},
		Columns: []table.Column[Order]{
			table.Text("id", func(o Order) string { return o.ID }),
			table.Text("price", func(o Order) string { return o.Price }), // a numeric column
			table.NullIf(table.Time("paid", func(o Order) time.Time { return o.Paid }), func(o Order) bool { return o.Paid.IsZero() }),
		},
		Op: func(o Order) (table.Op, error) {
			if o.Cancelled {
				return table.Delete, nil
			}
			return table.Upsert, nil
		},
	}))

	testkit.Must(t, p.Run(t.Context()))
	wantText(t, server.DB, "SELECT string_agg(concat_ws(' ', id, price, paid), ', ' ORDER BY id) FROM orders", "a 12.50 2026-01-02 12:00:00, b 0.99")
}

func TestTheMySQLSink(t *testing.T) {
	server, err := mysqllab.Start(t.Context(), t.TempDir())
	testkit.Must(t, err)
	defer server.Close()
	prepare(t, server.DB, server.URL, "docs/connectors/mysql.md", `CREATE USER sluice IDENTIFIED BY 'secret';
CREATE TABLE orders (id VARCHAR(20) PRIMARY KEY, price DECIMAL(9, 2), items JSON);
GRANT SELECT, INSERT, UPDATE ON orders TO sluice;
`)
	p, orders := jobOf(t, first, second, first)

	pipelines.To(orders, "out", mysql.New(mysql.Config{URL: os.Getenv("DATABASE_URL"), Table: "orders"}, table.Mapping[Order]{
		Key: []string{"id"},
		Columns: []table.Column[Order]{
			table.Text("id", func(o Order) string { return o.ID }),
			table.Text("price", func(o Order) string { return o.Price }), // a DECIMAL column
			table.JSON("items", func(o Order) []Item { return o.Items }),
		},
	}))

	testkit.Must(t, p.Run(t.Context()))
	wantText(t, server.DB, "SELECT group_concat(concat_ws(' ', id, price, json_extract(items, '$[0].SKU')) ORDER BY id) FROM orders", `a 12.50 "tea",b 0.99`)
}

func TestATableInMySQL(t *testing.T) {
	server, err := mysqllab.Start(t.Context(), t.TempDir())
	testkit.Must(t, err)
	defer server.Close()
	_, err = server.DB.ExecContext(t.Context(), "CREATE TABLE revenue (province VARCHAR(20) PRIMARY KEY, value BIGINT)")
	testkit.Must(t, err)
	refunded, paid := first, second
	refunded.Status, refunded.Placed, paid.Status = "refunded", noon.Add(time.Hour), "paid"
	p, messages := jobOf(t, refunded, second, first, paid, paid)
	config := mysql.Config{URL: server.URL, Table: "revenue"}
	orderID, revision := func(o order) int64 { return int64(o.ID[0]) }, func(o order) int64 { return o.Placed.Unix() }
	isPaid, province, cents := func(o order) (bool, error) { return o.Status == "paid", nil }, func(o order) string { return o.Shop }, func(o order) int64 { return o.Cents }

	latest := tables.From(messages, "latest", tables.Rows[int64, order]{Key: orderID, Version: revision})
	revenue := tables.Aggregate(tables.Filter(latest, "paid", isPaid), "by-province", province, operators.Sum(cents))
	tables.To(revenue, "out", mysql.New(config, table.Rows[string, int64]("province")))

	testkit.Must(t, p.Run(t.Context()))
	wantText(t, server.DB, "SELECT group_concat(concat_ws(' ', province, value)) FROM revenue", "west 99")
}
