package job_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/sluice/sluice/internal/testing/testkit"
)

// withKeys is a job whose source has more keys.
func withKeys(steps string, keys ...string) string {
	return header + "    " + strings.Join(keys, "\n    ") + "\nsteps: " + steps + "\n"
}

func TestMoneyIsExact(t *testing.T) {
	wantRows(t, `steps:
  - aggregate: {name: a, window: {tumbling: 1m}, fields: {sum: sum(p), avg: avg(p), taxed: sum(p * 1.1), max: max(p)}}
  - remove: [window_start, window_end]`,
		orders(`{"t":1,"p":19.90} {"t":2,"p":0.10} {"t":3,"p":5.55} {"t":4,"p":5.55}`), "{sum:31.10,avg:7.775,taxed:34.210,max:19.90}")
}

func TestANumberThatNoStepChangesKeepsItsDigits(t *testing.T) {
	in := []string{`{"o":{"p":19.90,"big":12345678901234567.89,"l":[1.0e3,-0.0]}}`}
	const kept = `"big":12345678901234567.89,"l":[1.0e3,-0.0],"p":19.90`
	wantLines(t, withKeys("{set: {o.x: 1}}"), in, `{"o":{`+kept+`,"x":1}}`)
	wantLines(t, withKeys("[{map: {o: o}}, {deduplicate: {name: d, key: o.p, within: 1h}}]"), in, `{"o":{`+kept+`}}`)
}

func TestATimeIsOneInstantHoweverItIsSpelt(t *testing.T) {
	spellings := []string{
		`"2025-03-01T10:00:00.000+0800"`, `"2025-03-01 10:00:00+08"`, `"2025-03-01T10:00"`, `"2025/03/01 10:00:00"`, `1740794400000`,
		`"2025-03-01T02:00Z"`, `"2025-03-01T10:00+08:00[Asia/Shanghai]"`, `"Sat, 01 Mar 2025 02:00:00 GMT"`,
	}
	var in []string
	for _, text := range spellings {
		in = append(in, `{"at":`+text+`}`)
	}
	const zone, count = "zone: Asia/Shanghai", "{aggregate: {name: a, key: t, window: {tumbling: 1s}, fields: {n: count()}}}"
	const want = `{"t":"2025-03-01T10:00:00+08:00","window_start":"2025-03-01T10:00:00+08:00","window_end":"2025-03-01T10:00:01+08:00","n":8}`
	wantLines(t, withKeys("[{set: {t: string(time(at))}}, "+count+"]", "event_time: {field: at}")+zone, in, want)
	wantLines(t, withKeys("[{set: {t: at}}, "+count+"]", "event_time: {field: at}", "columns: {at: timestamp}")+zone, in, want)
}

func TestAPatternMayBeJavas(t *testing.T) {
	wantLines(t, withKeys(`{map: {d: 'time(ts, "Asia/Shanghai").Format("yyyy-MM-dd")'}}`), []string{`{"ts":1798600000000}`}, `{"d":"2026-12-30"}`)
}

func TestNumbersAndTheirTextAreNeverSplitSilently(t *testing.T) {
	in := lines(`{"shop":1,"u":7,"amount":"9.90"} {"shop":1,"u":"7","amount":"100.00"} {"shop":"1","u":7,"amount":"1.00"}`)
	const steps = "[{aggregate: {name: a, key: shop, window: {tumbling: 1000d}, fields: {buyers: count_distinct(u), biggest: max(amount)}}}, {remove: [window_start, window_end]}]"
	wantLines(t, withKeys(steps, "columns: {shop: bigint, u: bigint, amount: decimal}"), in, `{"shop":1,"buyers":1,"biggest":100.00}`)
	wantLines(t, withKeys(steps), in[:2], `{"shop":1,"buyers":1,"biggest":"100.00"}`)
	for _, steps := range []string{steps, "{deduplicate: {name: d, key: shop, within: 1h}}", "{top: {name: t, key: shop, by: 1, size: 1, window: {count: 9}}}"} {
		_, err := run(t, withKeys(steps), in...)
		testkit.WantError(t, err, "offset 2", `shop is the text "1", and a number in other records`, "columns")
	}
	money := lines(`{"p":19.90} {"p":"19.90"}`)
	for _, fields := range []string{"key: p, fields: {n: count()}", "fields: {n: count_distinct(p)}"} {
		_, err := run(t, withKeys("{aggregate: {name: a, "+fields+"}}"), money...)
		testkit.WantError(t, err, "offset 1", "declare it as bigint or decimal")
	}
}

func TestAJoinTakesTheTypeOfAKeyFromEitherSide(t *testing.T) {
	job := strings.Replace(timed, "stop: latest", "stop: latest\n    columns: {id: TYPE}", 1) + fmt.Sprintf(joinPayments, "within: {after: 1s}")
	for typeName, key := range map[string]string{"timestamp": `"2026-01-01T08:00:00+08:00"`, "decimal": `"19.90"`} {
		wantRowsOf(t, strings.NewReplacer("TYPE", typeName, "id: id, ", "").Replace(job),
			map[string]string{"orders": `{"t":5,"id":` + key + `}`, "payments": `{"at":6,"order":` + key + `}`}, "{at:6}")
	}
}

func TestColumnsConvertValuesOnce(t *testing.T) {
	const columns = `columns: {id: bigint, p: "decimal(6,2)", ok: boolean, day: date, at: timestamp(s), tags: array<string>, by: "map<int,double>", who: "row<age int>"}`
	wantLines(t, withKeys("[]", columns),
		[]string{`{"id":"7","p":5,"ok":"TRUE","day":20000,"at":1700000000,"tags":[1],"by":{"01":"1.50"},"who":{"age":"3","x":1.10},"other":"7"}`},
		`{"id":7,"p":5.00,"ok":true,"day":"2024-10-04","at":"2023-11-14T22:13:20Z","tags":["1"],"by":{"1":1.5},"who":{"age":3,"x":1.10},"other":"7"}`)
	for body, want := range map[string]string{
		`{"id":"seven"}`:       `column id is the text "seven"`,
		`{"p":1.005}`:          "column p is 1.005, which does not fit in decimal(6,2)",
		`{"who":{"age":3e10}}`: "column who.age is 3e10, which does not fit in an int",
		`{"tags":"a"}`:         "which is no array<string>",
	} {
		_, err := run(t, withKeys("[]", columns), body)
		testkit.WantError(t, err, "offset 0", want)
	}
}

func TestLintChecksNamesAndTypesAgainstColumns(t *testing.T) {
	const columns = `columns: {id: bigint, status: string, amount: decimal, buyer: "row<city string>"}`
	for steps, want := range map[string]string{
		`{filter: statsu == "paid"}`:                       "did you mean status?",
		`{map: {c: buyer.ctiy}}`:                           "did you mean city?",
		`{filter: id == "7"}`:                              "nothing is equal between a value of type bigint and the text",
		`{filter: amount}`:                                 "amount is of type decimal, but filter must be true or false",
		`{map: {a: status * 2}}`:                           "cannot apply * to",
		`{map: {a: upper(amount)}}`:                        "upper() is given a value of type decimal, but needs text",
		`{aggregate: {name: a, fields: {s: sum(status)}}}`: "sum() needs a number",
		`[{map: {a: amount}}, {filter: a contains "1"}]`:   "cannot apply contains to",
	} {
		_, err := load(t, withKeys(steps, columns), "127.0.0.1:1", nil)
		testkit.WantError(t, err, "job.yaml:11:", want)
	}
	_, err := load(t, withKeys("[]", "columns: {a: decimal(18,2)}"), "127.0.0.1:1", nil)
	testkit.WantError(t, err, "put quotes around it")
}

// One topic is far ahead of the other, which makes nothing late.
func TestSeveralTopicsAreReadAsOne(t *testing.T) {
	text := "steps: [{set: {topic: $meta.topic}}, {aggregate: {name: a, window: {tumbling: 10s}, fields: {n: count(), last: last(topic)}}}, {remove: window_end}]"
	wantRowsOf(t, strings.Replace(timed, "topic: orders", "topic: [orders, refunds]", 1)+text,
		map[string]string{"orders": `{"t":1} {"t":500}`, "refunds": `{"t":2} {"t":3} {"t":11}`},
		"{window_start:00:00Z,n:3,last:refunds} {window_start:00:10Z,n:1,last:refunds} {window_start:08:20Z,n:1,last:orders}")
}
