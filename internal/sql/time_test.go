package sql_test

import (
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/sluice/sluice/internal/plan"
	"github.com/sluice/sluice/internal/sql"
)

// The input of each query, in the order in which it comes. The third order is out of order.
var day = [][2]string{
	{"shops", `{"op":"c","after":{"shop":"a","city":"Oslo"},"source":{"table":"t"}}`},
	{"rates", at(0, `"shop":"a","rate":2`)},
	{"orders", at(1, `"id":1,"shop":"a","cents":10,"tags":["x","y"],"buyer":{"name":"Ann","age":30}`)},
	{"orders", at(4, `"id":2,"shop":"b","cents":5,"tags":[]`)},
	{"orders", at(3, `"id":3,"shop":"a","cents":null`)},
	{"payments", at(5, `"id":1,"cents":10`)},
	{"rates", at(8, `"shop":"a","rate":3`)},
	{"shops", `{"op":"u","after":{"shop":"a","city":"Rome"},"source":{"table":"t"}}`},
	{"orders", at(11, `"id":4,"shop":"a","cents":30`)},
	{"payments", at(12, `"id":4,"cents":1`)},
	{"payments", at(19, `"id":2,"cents":5`)},
	{"orders", at(25, `"id":5,"shop":"a","cents":7`)},
}

// runDay crashes after each record, so that all state has been saved and read.
func runDay(t *testing.T, mode sql.Mode, query string) *rig {
	t.Helper()
	r := shop.start(t, mode, query)
	for i, record := range day {
		queue := i % 2
		if record[0] == "shops" {
			queue = 0
		}
		r.push(record[0], queue, record[1])
		r.Checkpoint()
		r.Crash()
	}
	return r
}

const (
	tumbled  = "TABLE(TUMBLE(TABLE orders, DESCRIPTOR(ts), INTERVAL '10' SECOND))"
	hopped   = "TABLE(HOP(TABLE orders, DESCRIPTOR(ts), INTERVAL '10' SECOND, INTERVAL '20' SECOND))"
	byWindow = " GROUP BY window_start, window_end"
	perShop  = "(SELECT shop, window_start, window_end, window_time, SUM(cents) AS cents FROM " + tumbled + byWindow + ", window_time, shop)"
)

var inEventTime = map[string]struct{ query, want string }{
	"tumble":                    {"SELECT shop, window_start, window_end, SUM(cents), COUNT(*) FROM " + tumbled + " WHERE id <> 5" + byWindow + ", shop", "a @0 @10 10 2; a @10 @20 30 1; b @0 @10 5 1"},
	"an offset":                 {"SELECT window_start, COUNT(*) FROM TUMBLE(DATA => TABLE orders, TIMECOL => DESCRIPTOR(ts), SIZE => INTERVAL '20' SECOND, `OFFSET` => INTERVAL '4' SECOND)" + byWindow, "@-16 2; @24 1; @4 2"},
	"hop":                       {"SELECT window_start, MAX(cents) FROM " + hopped + " WHERE shop = 'a'" + byWindow, "@-10 10; @0 30; @10 30; @20 7"},
	"cumulate":                  {"SELECT window_start, window_end, COUNT(*) FROM TABLE(CUMULATE(TABLE orders, DESCRIPTOR(ts), INTERVAL '10' SECOND, INTERVAL '20' SECOND))" + byWindow, "@0 @10 3; @0 @20 4; @20 @30 1; @20 @40 1"},
	"session":                   {"SELECT shop, window_start, window_end, COUNT(*) FROM TABLE(SESSION(TABLE orders PARTITION BY shop, DESCRIPTOR(ts), INTERVAL '9' SECOND))" + byWindow + ", shop", "a @1 @20 3; a @25 @34 1; b @4 @13 1"},
	"a row at a session's end":  {"SELECT window_start, window_end, COUNT(*) FROM TABLE(SESSION(TABLE orders, DESCRIPTOR(ts), INTERVAL '7' SECOND))" + byWindow, "@1 @18 4; @25 @32 1"},
	"a condition on the bounds": {"SELECT window_end, COUNT(*) FROM " + hopped + " WHERE SECOND(window_start) <> 10" + byWindow, "@10 3; @20 4; @40 1"},
	"totals of a window's top":  {"SELECT window_end, SUM(cents) FROM (SELECT *, ROW_NUMBER() OVER (PARTITION BY window_start, window_end ORDER BY cents DESC) AS n FROM " + tumbled + ") WHERE n <= 2" + byWindow, "@10 15; @20 30; @30 7"},
	"totals of a window join": {"SELECT window_end, COUNT(*), SUM(p.cents) FROM " + tumbled + " o LEFT JOIN TABLE(TUMBLE(TABLE payments, DESCRIPTOR(ts), INTERVAL '10' SECOND)) p USING (id, window_start, window_end)" + byWindow,
		"@10 3 10; @20 1 1; @30 1 NULL"},
	"totals by its right side": {"SELECT p.window_end, COUNT(*) FROM " + tumbled + " o JOIN TABLE(TUMBLE(TABLE payments, DESCRIPTOR(ts), INTERVAL '10' SECOND)) p USING (window_start, window_end) GROUP BY p.window_end", "@10 3; @20 2"},
	"the older tumble":         {"SELECT TUMBLE_END(ts, INTERVAL '10' SECOND), TUMBLE_ROWTIME(ts, INTERVAL '10' SECOND), FIRST_VALUE(id), LAST_VALUE(id) FROM orders GROUP BY TUMBLE(ts, INTERVAL '10' SECOND)", "@10 @9.999 1 2; @20 @19.999 4 4; @30 @29.999 5 5"},
	"the older hop":            {"SELECT HOP_START(ts, INTERVAL '10' SECOND, INTERVAL '20' SECOND), COUNT(DISTINCT shop) FROM orders GROUP BY HOP(ts, INTERVAL '10' SECOND, INTERVAL '20' SECOND)", "@-10 2; @0 2; @10 1; @20 1"},
	"the older session":        {"SELECT SESSION_START(ts, INTERVAL '5' SECOND), COUNT(*) FROM orders GROUP BY SESSION(ts, INTERVAL '5' SECOND)", "@1 3; @11 1; @25 1"},
	"distinct in window":       {"SELECT DISTINCT window_start, window_end, shop FROM " + tumbled, "@0 @10 a; @0 @10 b; @10 @20 a; @20 @30 a"},
	"totals of totals":         {"SELECT window_end, MAX(cents), COUNT(*) FROM " + perShop + byWindow, "@10 10 2; @20 30 1; @30 7 1"},
	"a window of windows": {"WITH w AS (SELECT window_time AS t, cents FROM " + perShop + ") SELECT window_end, SUM(cents) FROM TABLE(TUMBLE(TABLE w, DESCRIPTOR(t), INTERVAL '20' SECOND))" + byWindow,
		"@20 45; @40 7"},
	"a window over a union": {"WITH u AS (SELECT ts, cents FROM orders UNION ALL SELECT ts, -cents FROM payments) SELECT window_end, SUM(cents) FROM TABLE(TUMBLE(TABLE u, DESCRIPTOR(ts), INTERVAL '10' SECOND))" + byWindow,
		"@10 5; @20 24; @30 7"},
	"the top of a window's totals": {"SELECT window_end, shop FROM (SELECT *, ROW_NUMBER() OVER (PARTITION BY window_start, window_end ORDER BY cents) AS n FROM " + perShop + ") WHERE n = 1", "@10 b; @20 a; @30 a"},
	"the top of a window's rows": {"SELECT window_end, id, n FROM (SELECT *, ROW_NUMBER() OVER (PARTITION BY window_start, window_end ORDER BY cents DESC) AS n FROM " + hopped + ") WHERE n <= 2",
		"@10 1 1; @10 2 2; @20 1 2; @20 4 1; @30 4 1; @30 5 2; @40 5 1"},

	"an interval join": {"SELECT o.id, p.ts FROM orders o, payments p WHERE o.id = p.id AND p.ts BETWEEN o.ts AND o.ts + INTERVAL '10' SECOND", "1 @5; 4 @12"},
	"an open end":      {"SELECT o.id FROM orders o JOIN payments p ON o.id = p.id AND p.ts >= o.ts AND o.ts > p.ts - INTERVAL '4' SECOND", "4"},
	"a left one":       {"SELECT o.id, p.cents FROM orders o LEFT JOIN payments p ON o.id = p.id AND p.cents = o.cents + 0 * p.id AND p.ts BETWEEN o.ts AND o.ts + INTERVAL '10' SECOND", "1 10; 2 NULL; 3 NULL; 4 NULL; 5 NULL"},
	"a right one":      {"SELECT o.id, p.id FROM orders o RIGHT JOIN payments p ON o.id = p.id AND p.ts BETWEEN o.ts AND o.ts + INTERVAL '10' SECOND", "1 1; 4 4; NULL 2"},
	"a window after one": {"WITH j AS (SELECT p.ts, o.cents FROM orders o JOIN payments p ON o.id = p.id AND p.ts BETWEEN o.ts AND o.ts + INTERVAL '1' MINUTE) " +
		"SELECT window_end, SUM(cents) FROM TABLE(TUMBLE(TABLE j, DESCRIPTOR(ts), INTERVAL '10' SECOND))" + byWindow, "@10 10; @20 35"},
	"a window join": {"SELECT o.id, o.window_end, p.cents FROM " + tumbled + " o LEFT JOIN TABLE(TUMBLE(TABLE payments, DESCRIPTOR(ts), INTERVAL '10' SECOND)) p USING (id, window_start, window_end)",
		"1 @10 10; 2 @10 NULL; 3 @10 NULL; 4 @20 1; 5 @30 NULL"},
	"rows with their window's total": {"SELECT o.id, w.cents FROM " + tumbled + " o JOIN " + perShop + " w USING (shop, window_start, window_end)", "1 10; 2 5; 3 10; 4 30; 5 7"},

	"a frame of time":   {"SELECT id, SUM(cents) OVER w, COUNT(cents) OVER w FROM orders WINDOW w AS (ORDER BY ts RANGE BETWEEN INTERVAL '7' SECOND PRECEDING AND CURRENT ROW)", "1 10 1; 2 15 2; 3 10 1; 4 35 2; 5 7 1"},
	"frames of rows":    {"SELECT id, AVG(cents) OVER (PARTITION BY shop ORDER BY ts ROWS 1 PRECEDING), MAX(cents) OVER (PARTITION BY shop ORDER BY ts), MIN(cents) OVER (ORDER BY ts) FROM orders", "1 10 10 10; 2 5 5 5; 3 10 10 10; 4 30 30 5; 5 18 30 5"},
	"lag":               {"SELECT id, LAG(cents) OVER w, LAG(id, 2, -1) OVER w FROM orders WINDOW w AS (PARTITION BY shop ORDER BY ts)", "1 NULL -1; 2 NULL -1; 3 10 -1; 4 NULL 1; 5 30 3"},
	"the first by time": {"SELECT id FROM (SELECT *, ROW_NUMBER() OVER (PARTITION BY id > 1 ORDER BY ts) AS n FROM orders) WHERE n = 1", "1; 3"},
	"a version by time": {"WITH r AS (SELECT * FROM (SELECT *, ROW_NUMBER() OVER (PARTITION BY id ORDER BY ts DESC) AS n FROM orders) WHERE n = 1) " +
		"SELECT p.id, r.cents, r.n FROM payments p JOIN r FOR SYSTEM_TIME AS OF p.ts ON r.id = p.id", "1 10 1; 2 5 1; 4 30 1"},
}

func TestQueriesInEventTimeGiveStreams(t *testing.T) {
	for name, c := range inEventTime {
		t.Run(name, func(t *testing.T) {
			r := runDay(t, sql.Job, c.query)
			r.AdvanceEventTime(noon.Add(time.Hour))
			if got := r.shown(); got != c.want || r.out.Changes != "" {
				t.Errorf("got %s, want %s; %s", got, c.want, r.out.Changes)
			}
			for _, stage := range r.plan.Stages {
				if stage.IsBounded && r.HasState(stage.Name) {
					t.Errorf("%s is said to be bounded, but still has state", stage.Name)
				} else if !stage.IsBounded && !strings.Contains(c.query, " OVER ") {
					t.Errorf("%s is not bounded", stage.Name)
				}
			}
		})
	}
}

func TestABatchGivesTheSameRowsWithNoEventTime(t *testing.T) {
	for name, c := range inEventTime {
		t.Run(name, func(t *testing.T) {
			r := runDay(t, sql.Batch, c.query)
			r.End()
			if got := r.shown(); got != c.want {
				t.Errorf("got %s, want %s", got, c.want)
			}
		})
	}
}

func TestOtherQueriesOfTheDay(t *testing.T) {
	const stream, table = false, true
	for name, c := range map[string]struct {
		query, want string
		isTable     bool
	}{
		"a versioned table":                  {"SELECT id, rate FROM orders o LEFT JOIN rates FOR SYSTEM_TIME AS OF o.ts AS r ON r.shop = o.shop", "1 2; 2 NULL; 3 2; 4 3; 5 3", stream},
		"a version that fails the condition": {"SELECT id FROM orders o JOIN rates FOR SYSTEM_TIME AS OF o.ts r ON r.shop = o.shop WHERE rate = 2", "1; 3", stream},
		"a lookup":                           {"SELECT id, city FROM (SELECT *, PROCTIME() AS p FROM orders) o JOIN shops FOR SYSTEM_TIME AS OF o.p s ON s.shop = o.shop", "1 Oslo; 3 Oslo; 4 Rome; 5 Rome", stream},
		"a join that follows":                {"SELECT id, city FROM orders JOIN shops USING (shop)", "1 Rome; 3 Rome; 4 Rome; 5 Rome", table},
		"the latest row":                     {"SELECT shop, id FROM (SELECT *, ROW_NUMBER() OVER (PARTITION BY shop ORDER BY ts DESC) AS n FROM orders WHERE id < 5) WHERE n = 1", "a 4; b 2", table},
		"the first to come":                  {"SELECT id FROM (SELECT *, ROW_NUMBER() OVER (PARTITION BY id > 1 ORDER BY PROCTIME()) AS n FROM orders) WHERE n = 1", "1; 2", stream},
		"the last to come":                   {"SELECT id FROM (SELECT *, ROW_NUMBER() OVER (ORDER BY PROCTIME() DESC) AS n FROM orders WHERE id < 4) WHERE n = 1", "3", table},
		"windows of rows that change":        {"SELECT window_end, SUM(rate) FROM TABLE(TUMBLE(TABLE rates, DESCRIPTOR(ts), INTERVAL '5' SECOND))" + byWindow, "@10 3", table},
		"windows by PROCTIME":                {"WITH o AS (SELECT *, PROCTIME() AS p FROM orders) SELECT window_end, COUNT(*) FROM TABLE(TUMBLE(TABLE o, DESCRIPTOR(p), INTERVAL '20' SECOND))" + byWindow, "@20 4; @40 1", stream},
		"a full interval join":               {"SELECT o.id, p.id FROM orders o FULL JOIN payments p ON o.id = p.id AND p.ts BETWEEN o.ts AND o.ts + INTERVAL '10' SECOND WHERE o.id = 2 OR p.id = 2", "2 NULL; NULL 2", table},
		"windows after DISTINCT":             {"WITH d AS (SELECT DISTINCT ts, id FROM orders) SELECT window_end, COUNT(*) FROM TABLE(TUMBLE(TABLE d, DESCRIPTOR(ts), INTERVAL '20' SECOND))" + byWindow, "@20 4; @40 1", stream},
		"a stream that is in another":        {"SELECT id FROM orders WHERE id IN (SELECT id FROM payments)", "1; 2; 4", stream},
		"items":                              {"SELECT id, tag, n FROM orders CROSS JOIN UNNEST(tags) WITH ORDINALITY AS t (tag, n)", "1 x 1; 1 y 2", stream},
		"no items":                           {"SELECT id, tag FROM orders LEFT JOIN UNNEST(tags) AS t (tag) ON TRUE WHERE id < 4", "1 x; 1 y; 2 NULL; 3 NULL", stream},
		"a map's items":                      {"SELECT k, v FROM payments, UNNEST(MAP['id', id, 'cents', cents]) AS m (k, v) WHERE id = 4", "cents 1; id 4", stream},
		"nested fields":                      {"SELECT o.buyer.name, buyer.age + 1, buyer.* FROM payments p JOIN orders o USING (id) WHERE p.cents = 10", "Ann 31 Ann 30", stream},
		"a row in one window":                {"SELECT id, window_start FROM " + hopped + " WHERE id = 4", "4 @0; 4 @10", stream},
		"spread":                             {"SELECT VAR_POP(cents + 1e15), ROUND(STDDEV(cents), 3), STDDEV(cents) FILTER (WHERE id = 1) FROM orders", "99.5 11.518 NULL", table},
		"places and aliases":                 {"SELECT UPPER(shop) AS s, COUNT(*) AS n FROM orders GROUP BY 1, s HAVING n > 1", "A 4", table},
		"views with new names":               {"CREATE VIEW v (x) AS SELECT id FROM payments; SELECT x * y FROM v, (VALUES (1), (10)) AS t (y) WHERE x > 1", "2; 20; 4; 40", stream},
	} {
		t.Run(name, func(t *testing.T) {
			r := runDay(t, sql.Job, c.query)
			r.End()
			if got := r.shown(); got != c.want || r.out.Rows.IsTable() != c.isTable {
				t.Errorf("got %s, want %s; %s", got, c.want, r.out.Changes)
			}
		})
	}
}

func TestEqualSubqueriesShareTheirState(t *testing.T) {
	r, err := shop.compile(t, sql.Job, "SELECT a.shop FROM "+perShop+" a JOIN (SELECT window_end, MAX(cents) AS most FROM "+perShop+byWindow+") b ON a.window_end = b.window_end AND a.cents >= most")
	if err != nil || len(r.plan.Stages) != 3 || slices.ContainsFunc(r.plan.Stages, func(s plan.Stage) bool { return !s.IsBounded }) {
		t.Errorf("got %v and %v", err, r.plan.Stages)
	}
}
