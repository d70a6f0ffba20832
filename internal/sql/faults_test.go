package sql_test

import (
	"errors"
	"fmt"
	"strings"
	"testing"

	"github.com/sluice/sluice/internal/sql"
	"github.com/sluice/sluice/internal/sql/syntax"
)

// In each query, ▶ is where the fault is.
var faults = map[string]string{
	"SELECT ▶cnts FROM orders":                                                                       "there is no column cnts; did you mean cents?",
	"SELECT ▶colour FROM orders":                                                                     "declare under columns",
	"SELECT o.▶cnts FROM orders o":                                                                   "there is no column cnts in o; did you mean cents?",
	"SELECT ▶x.id FROM orders o":                                                                     "there is no table or column x",
	"SELECT buyer.▶namme FROM orders":                                                                "did you mean name?",
	"SELECT $meta.▶tpic FROM orders":                                                                 "did you mean topic?",
	"SELECT id FROM ▶order_s":                                                                        "did you mean orders?",
	"SELECT ▶id FROM orders, payments":                                                               "id could be orders.id or payments.id",
	"SELECT 1 FROM orders, ▶orders":                                                                  "two tables are called orders",
	"SELECT ▶uper(shop) FROM orders":                                                                 "did you mean UPPER?",
	"SELECT ▶UPPER(id) FROM orders":                                                                  "needs text",
	"SELECT ▶SUBSTRING(shop) FROM orders":                                                            "write it as SUBSTRING(text, integer, integer?)",
	"SELECT ▶shop + 1 FROM orders":                                                                   "join texts with ||",
	"SELECT id FROM orders WHERE ▶shop = id":                                                         "cannot compare string and bigint",
	"SELECT id FROM orders WHERE ▶ts > 'noon'":                                                       "noon",
	"SELECT id FROM orders WHERE ▶cents":                                                             "must be true or false",
	"SELECT id FROM orders WHERE ▶SUM(cents) > 1":                                                    "belongs in HAVING",
	"SELECT id FROM orders WHERE shop = ▶\"a\"":                                                      "put text in 'single quotes'",
	"SELECT id FROM orders WHERE shop = ▶‘a’":                                                        "word processor",
	"SELECT id, ▶FROM orders":                                                                        "found the keyword FROM",
	"SELECT ▶id FROM orders GROUP BY shop":                                                           "id may differ within a group",
	"SELECT SUM(▶shop) FROM orders":                                                                  "SUM cannot take a value of type string",
	"SELECT SUM(▶MAX(id)) FROM orders":                                                               "needs a subquery",
	"SELECT COUNT(*) FROM orders GROUP BY ▶tags":                                                     "cannot take a value of type array<string>",
	"SELECT CAST(id AS ▶BIGNT) FROM orders":                                                          "did you mean BIGINT?",
	"SELECT ▶CAST(id AS TIMESTAMP) FROM orders":                                                      "use TO_TIMESTAMP_LTZ",
	"SELECT ▶tags[0] FROM orders":                                                                    "first item is [1]",
	"SELECT ▶EXTRACT(FORTNIGHT FROM ts) FROM orders":                                                 "no part \"FORTNIGHT\"",
	"SELECT ▶CASE WHEN id > 1 THEN 1 ELSE shop END FROM orders":                                      "must have one type",
	"▶SELECT id FROM orders ORDER BY id":                                                             "add a LIMIT",
	"SELECT id FROM orders UNION ▶SELECT id, cents FROM payments":                                    "has 2 columns",
	"SELECT 1; ▶SELECT 2":                                                                            "begin each with INSERT INTO",
	"INSERT INTO a SELECT 1; INSERT INTO ▶a SELECT 2":                                                "with UNION ALL",
	"CREATE VIEW v AS SELECT 1▶":                                                                     "there are only views",
	"CREATE ▶TABLE t (id INT)":                                                                       "CREATE TABLE is not supported",
	"SELECT id FROM orders ▶EXCEPT SELECT id FROM payments":                                          "EXCEPT is not supported",
	"SELECT * FROM orders ▶MATCH_RECOGNIZE (PATTERN (A))":                                            "MATCH_RECOGNIZE is not supported",
	"SELECT 1 FROM orders GROUP BY ▶ROLLUP (shop)":                                                   "ROLLUP",
	"SELECT ▶LEAD(id) OVER (ORDER BY ts) FROM orders":                                                "LEAD is not supported",
	"SELECT ▶LAST_VALUE(city) FROM shops":                                                            "LAST_VALUE of rows that change is not supported",
	"SELECT ▶ROW_NUMBER() OVER (ORDER BY cents) FROM orders":                                         "WHERE place <= 10",
	"SELECT SUM(id) OVER ▶(ORDER BY due) FROM orders":                                                "just the event time",
	"SELECT ▶(SELECT id FROM payments) FROM orders":                                                  "may have several rows",
	"SELECT 1 FROM orders o WHERE EXISTS (SELECT ▶o.id FROM payments)":                               "outer query's column",
	"SELECT 1 FROM orders o JOIN ▶rates FOR SYSTEM_TIME AS OF o.ts ON 1 = 1":                         "an equality for each part of it, of a declared type: rates.shop",
	"SELECT 1 FROM orders o JOIN shops FOR SYSTEM_TIME AS OF ▶o.ts s USING (shop)":                   "no versions in event time",
	"SELECT 1 FROM orders o JOIN payments FOR SYSTEM_TIME AS OF ▶PROCTIME() p USING (id)":            "give that source a key",
	"SELECT 1 FROM TABLE(TUMBLE(TABLE orders, DESCRIPTOR(▶due), INTERVAL '1' HOUR))":                 "give that source event_time: {field: due}",
	"SELECT 1 FROM TABLE(TUMBLE(TABLE orders, DESCRIPTOR(▶id), INTERVAL '1' HOUR))":                  "needs a timestamp",
	"SELECT 1 FROM TABLE(TUMBLE(TABLE orders, DESCRIPTOR(ts), ▶60))":                                 "INTERVAL '10' SECOND",
	"SELECT 1 FROM ▶TABLE(HOP(TABLE orders, DESCRIPTOR(ts), INTERVAL '1' HOUR, INTERVAL '-2' HOUR))": "above zero",
	"SELECT * FROM ▶TABLE(SESSION(TABLE orders, DESCRIPTOR(ts), INTERVAL '1' HOUR))":                 "SESSION needs a GROUP BY",
	"SELECT ▶TUMBLE_END(ts, INTERVAL '2' DAY) FROM orders GROUP BY TUMBLE(ts, INTERVAL '1' DAY)":     "with the same arguments",
}

func TestAFaultNamesItsPlaceAndTheWayOut(t *testing.T) {
	for marked, want := range faults {
		_, err := shop.compile(t, sql.Job, strings.Replace(marked, "▶", "", 1))
		if fault, isOwn := errors.AsType[*syntax.Error](err); !isOwn || fault.At != strings.Index(marked, "▶") || !strings.Contains(fault.Message, want) {
			t.Errorf("%s\ngot %#v, want %q", marked, err, want)
		}
	}
}

// doubling gives views each of which uses the one before it twice.
func doubling(view string) (text string) {
	text = "CREATE VIEW v0 AS SELECT id, cents FROM payments;"
	for i := range 200 {
		text += fmt.Sprintf("CREATE VIEW v%d AS %s;", i+1, strings.ReplaceAll(view, "V", fmt.Sprint("v", i)))
	}
	return text + "SELECT * FROM v200"
}

func TestAQueryPastALimitIsRefused(t *testing.T) {
	for text, want := range map[string]string{
		"SELECT '" + strings.Repeat("x", syntax.MaxSize) + "'":                         "at most 64 KiB",
		"SELECT " + strings.Repeat("(", 30_000):                                        "100 levels",
		"SELECT 1" + strings.Repeat("+1", 30_000):                                      "100 levels",
		"SELECT " + strings.Repeat("NOT ", 10_000):                                     "100 levels",
		"SELECT 1 FROM " + strings.Repeat("(SELECT 1 FROM ", 4000):                     "100 levels",
		doubling("SELECT id + id AS id FROM V"):                                        "20000 terms",
		doubling("SELECT * FROM V a, V b"):                                             "1000 columns",
		doubling("SELECT id FROM V UNION ALL SELECT id FROM V"):                        "100 levels",
		doubling("SELECT a.id FROM V a FULL JOIN V b ON a.id = b.id"):                  "256 parts",
		"SELECT 1" + strings.Repeat("0", 50_000):                                       "at most 38 digits",
		"SELECT 1 FROM orders GROUP BY HOP(ts, INTERVAL '1' SECOND, INTERVAL '9' DAY)": "at most 100000 windows",
	} {
		if _, err := shop.compile(t, sql.Job, text); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%.100s\ngot %v, want %q", text, err, want)
		}
	}
}

func FuzzCompile(f *testing.F) {
	for marked := range faults {
		f.Add(strings.Replace(marked, "▶", "", 1), uint8(sql.Job))
	}
	for _, c := range inEventTime {
		f.Add(c.query, uint8(sql.Job))
		f.Add(c.query, uint8(sql.Batch))
	}
	for _, line := range readExpressions(f) {
		f.Add("SELECT "+line[0]+fromSample, uint8(sql.Follow))
	}
	tables := catalog{"sample": {columns: sampleColumns}, "orders": shop["orders"], "payments": shop["payments"], "rates": shop["rates"], "shops": shop["shops"]}
	f.Fuzz(func(t *testing.T, text string, mode uint8) {
		_, err := tables.compile(t, sql.Mode(mode%3), text)
		if fault, isOwn := errors.AsType[*syntax.Error](err); err != nil && (!isOwn || fault.At < 0 || fault.At > len(text)) {
			t.Errorf("got %#v", err)
		}
	})
}
