package cli

import (
	"fmt"
	"os"
	"strings"
	"testing"

	"github.com/sluice/sluice/internal/testing/testkit"
	"github.com/sluice/sluice/rocketmq/rocketmqtest"
)

// The times are out of order, and have no zone.
const sales = `{"id":1,"shop":"店","price":19.90,"buyer":{"city":"Oslo"},"ts":"2026-01-02 10:00:05"}
{"id":2,"shop":"b\u001b[2J","price":"0.10","ts":"2026-01-01 09:00:00"}
{"id":3,"shop":"店","price":5,"buyer":{"city":"Rome"},"ts":"2026-01-02 10:00:00"}
`

func withSales(t *testing.T) *rocketmqtest.Cluster {
	cluster := embedded(t, rocketmqtest.Config{}, 2)
	for i, body := range strings.Split(strings.TrimSpace(sales), "\n") {
		cluster.Brokers()[0].Append("orders", i%2, rocketmqtest.Message{Body: []byte(body)})
	}
	return cluster
}

func TestQueryPrintsATable(t *testing.T) {
	withSales(t)
	temporary := t.TempDir()
	t.Setenv("TMPDIR", temporary)
	start(t, "query", "SELECT shop, SUM(price) AS total, MAX(buyer.city), MIN(ts) AS since FROM orders GROUP BY shop ORDER BY total DESC").wantLines(
		`shop        total  MAX(buyer.city)  since`,
		`----------  -----  ---------------  -------------------`,
		`店          24.90  Rome             2026-01-02 10:00:00`,
		`b\u001b[2J   0.10  NULL             2026-01-01 09:00:00`,
		`(2 rows)`)
	for _, folder := range []string{".", temporary} {
		if left, err := os.ReadDir(folder); err != nil || len(left) > 0 {
			t.Errorf("%v are left (%v)", left, err)
		}
	}
}

func TestQueryGivesWhatADatabaseWould(t *testing.T) {
	withSales(t).CreateTopic("quiet", 2)
	writeFile(t, "shops.csv", "\uFEFFshop;city\r\n店;杭州\r\n")
	for query, want := range map[string]string{
		"SELECT COUNT(*) AS n FROM quiet":                                                                               `{"n":0}`,
		"SELECT COUNT(*) AS n, SUM(id) AS s FROM orders WHERE id > 9":                                                   `{"n":0,"s":null}`,
		"SELECT id FROM orders ORDER BY ts DESC LIMIT 2 OFFSET 1":                                                       `{"id":3} {"id":2}`,
		"SELECT id FROM orders ORDER BY price":                                                                          `{"id":2} {"id":3} {"id":1}`,
		"SELECT 1 AS one FROM orders LIMIT 2":                                                                           `{"one":1} {"one":1}`,
		"SELECT id FROM orders LIMIT 0":                                                                                 ``,
		"SELECT 7 / 2 AS n":                                                                                             `{"n":3}`,
		"SELECT id, s.city FROM orders LEFT JOIN shops s USING (shop)":                                                  `{"id":1,"city":"杭州"} {"id":2,"city":null} {"id":3,"city":"杭州"}`,
		"SELECT $meta.queue, $meta.offset FROM orders WHERE id = 3":                                                     `{"queue":0,"offset":1}`,
		"SELECT id, ROW_NUMBER() OVER (ORDER BY price DESC) AS n FROM orders":                                           `{"id":1,"n":1} {"id":2,"n":3} {"id":3,"n":2}`,
		"SELECT id, LAG(id) OVER (ORDER BY ts) AS prior FROM orders ORDER BY 1":                                         `{"id":1,"prior":3} {"id":2,"prior":null} {"id":3,"prior":2}`,
		"SELECT TUMBLE_END(ts, INTERVAL '1' DAY) AS e, COUNT(*) AS n FROM orders GROUP BY TUMBLE(ts, INTERVAL '1' DAY)": `{"e":"2026-01-02T00:00:00Z","n":1} {"e":"2026-01-03T00:00:00Z","n":2}`,
		"SELECT COUNT(*) AS n FROM orders GROUP BY SESSION(ts, INTERVAL '1' MINUTE) ORDER BY n":                         `{"n":1} {"n":2}`,
	} {
		start(t, "query", "--json", "--table", "shops=shops.csv", query).wantLines(strings.Fields(want)...)
	}
	feed(t, sales, "query", "--json", "--table", "t=-", "--zone", "+08:00", "SELECT MIN(ts) AS ts FROM t").wantLines(`{"ts":"2026-01-01T09:00:00+08:00"}`)
	start(t, "query", "--json", "--from", "2999-01-01", "SELECT COUNT(*) AS n FROM orders").wantLines(`{"n":0}`)
}

func TestQueryTakesUntidyValuesByTheirMeaning(t *testing.T) {
	t.Chdir(t.TempDir())
	writeFile(t, "t.jsonl", `{"ts":"2026-01-01T00:00:01Z","n":9223372036854775807,"x":1e300,"any":7,"items":[{"sku":"a","count":2}],"tags":[{"name":"new"}]}
{"ts":"2026-01-01T00:00:02Z","n":1,"x":1,"any":"7","items":[],"tags":[]}
{"ts":"2026-01-01T00:00:03Z","n":-5,"x":2,"any":{},"items":[],"tags":[]}
`)
	ask := func(query string, flags ...string) []string {
		return append([]string{"query", "--json", "--skip-bad", "--table", "t=t.jsonl", "--type", "t.x=double", "--type", "t.any=json", query}, flags...)
	}
	for query, want := range map[string]string{
		"SELECT SUM(n) OVER (ORDER BY ts) AS s FROM t ORDER BY ts":                                                                          `{"s":9223372036854775807} {"s":9223372036854775803}`,
		"SELECT SUM(x) OVER (ORDER BY ts) AS s FROM t ORDER BY ts":                                                                          `{"s":1} {"s":3}`,
		"SELECT sku, `count` FROM t, UNNEST(items) i (`count`, sku)":                                                                        `{"sku":"a","count":2}`,
		"SELECT sku, `count` FROM t, UNNEST(items) i (sku, `count`)":                                                                        `{"sku":"a","count":2}`,
		"SELECT tag.name FROM t, UNNEST(tags) i (tag)":                                                                                      `{"name":"new"}`,
		"WITH l AS (SELECT n, COUNT(*) AS c FROM t GROUP BY n) SELECT SUM(c) AS c FROM t JOIN l FOR SYSTEM_TIME AS OF PROCTIME() USING (n)": `{"c":3}`,
	} {
		start(t, ask(query)...).wantLines(strings.Fields(want)...)
	}
	start(t, ask("SELECT a FROM t, UNNEST(items) i (a, b)")...).want(2, "guessed fields have no order")
	start(t, ask("SELECT MAX(`any`) OVER (ORDER BY ts) FROM t")...).want(2, "convert them with CAST")
	start(t, ask("SELECT n FROM t", "--type", "t.items.count=decimal")...).want(2, "state the type of the whole column")
	start(t, "query", "-f", "--table", "t=-", "SELECT n FROM t").want(2, "--follow cannot")
}

func TestQueryFollowsATopic(t *testing.T) {
	cluster := withSales(t)
	totals, ids := start(t, "query", "-f", "--json", "SELECT SUM(id) AS n FROM orders").await(`{"n":6}`), start(t, "query", "-f", "--json", "SELECT id FROM orders WHERE id > 2 LIMIT 2").await(`{"id":3}`)
	cluster.Brokers()[0].Append("orders", 1, rocketmqtest.Message{Body: []byte(`{"id":4}`)})
	totals.await(`{"n":10}`).interrupt().want(0)
	ids.wantLines(`{"id":3}`, `{"id":4}`)
}

func TestQuerySaysWhatIsWrong(t *testing.T) {
	withSales(t)
	start(t, "query", "SELECT id,\n  '店', prce FROM orders").want(2, "line 2, column 8: there is no column prce; did you mean price?\n    '店', prce FROM orders\n          ^")
	start(t, "query", "SELECT SUM(n) FROM t", "--table", "t="+writeFile(t, "t.csv", "n\n1\nN/A\n")).want(2, "makes the guess a string; --type")
	start(t, "query", "SELECT * FROM ordrs").want(1, "ordrs")
	start(t, "query", "SELECT * FROM t", "--table", "t=none.jsonl").want(1, "none.jsonl")
	start(t, "query", "INSERT INTO x SELECT id FROM orders").want(2, "belongs in a job file")
	start(t, "query", "SELECT id FROM orders", "--type", "order.id=string").want(2, "the query reads orders")
	start(t, "query", "SELECT", "id").want(2, "in quotes")

	var many strings.Builder
	for i := range 20 * guessedFrom {
		fmt.Fprintf(&many, "{\"n\":%d}\n", i%2)
	}
	ask := []string{"query", "--json", "--table", "t=" + writeFile(t, "t.jsonl", many.String()+`{"n":0.5}`), "SELECT SUM(n) AS n FROM t"}
	if wrong := start(t, ask...).want(1, "line 20001", "--type"); wrong.stdout.String() != "" {
		t.Errorf("a part of the answer was printed: %s", &wrong.stdout)
	}
	start(t, append(ask, "--type", "t.n=decimal")...).wantLines(`{"n":10000.5}`)
	start(t, append(ask, "--skip-bad")...).want(0, `{"n":10000}`, "Left out 1 bad record")
}

func TestExplainShowsWhatAJobKeeps(t *testing.T) {
	examples := testkit.Root(t) + "/examples/"
	start(t, "explain", examples+"sql/totals-sql.yaml").wantLines(
		"source orders", "  decodes cents, shop, status, ts",
		"GROUP BY orders.shop, TUMBLE", "  keeps the totals of each key's open windows (bounded)",
		"sink", "  gets a stream", "    shop string", "    window_start timestamp", "    window_end timestamp", "    cents bigint", "    orders bigint")
	start(t, "explain", examples+"sql/wide.yaml").want(0, "JOIN ON orders.user_id = users.id\n  keeps every row of both sides (not bounded)", "gets a table, whose key is item_id")
	start(t, "explain", examples+"payments/payments.yaml").want(0, "until their interval ends (bounded)")
	start(t, "try", examples+"sql/gmv.yaml", "--input", examples+"revenue/sample.jsonl").want(0, `"buyers":`)
}
