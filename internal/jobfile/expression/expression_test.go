package expression_test

import (
	"strings"
	"testing"

	"github.com/sluice/sluice/codec"
	"github.com/sluice/sluice/internal/jobfile/expression"
	"github.com/sluice/sluice/internal/plan"
	"github.com/sluice/sluice/internal/testing/testkit"
)

const message = `{"id":9007199254740993,"max":9223372036854775807,"huge":18446744073709551615,"count":3,"type":"a","price":"12.50",
	"buyer":{"city":"杭州"},"items":[{"n":2,"ok":true},{"n":3},{}],"order-id":7,"店":1,"at":"2026-01-02 23:30:00","ts":1700000000123}`

func evaluate(text string) (string, error) {
	var e expression.Expression
	if err := e.UnmarshalText([]byte(text)); err != nil {
		return "", err
	}
	p := new(plan.Plan)
	schema := p.Open()
	compiled, err := e.Compile(p.Source(schema, nil))
	if err != nil {
		return "", err
	}
	r, err := schema.FromJSON(message)
	if err != nil {
		return "", err
	}
	r.Metadata = &codec.Metadata{Tag: "paid", Keys: []string{"k"}, Properties: map[string]string{"region": "east"}}
	value, err := compiled.Eval(r)
	return string(value.AppendJSON(nil)), err
}

func TestValues(t *testing.T) {
	for text, want := range map[string]string{
		`[id + 1, id - 1, id * 2, -id, id % 10, div(id, 1), abs(-id)]`:                          `[9007199254740994,9007199254740992,18014398509481986,-9007199254740993,3,9007199254740993,9007199254740993]`,
		`[id == 9007199254740992.0, id > 9007199254740992.0, id in [9007199254740992.0]]`:       `[false,true,false]`,
		`[huge, huge > max, string(huge), huge == huge, toJSON(huge)]`:                          `[18446744073709551615,true,"18446744073709551615",true,"18446744073709551615"]`,
		`[count / 2, count ** 2, count + 0.5, 1 < count < 5, count in 1..5]`:                    `[1.5,9,3.5,true,true]`,
		`[count, type, type(type), len(type), 店, $env["order-id"], len($env)]`:                  `[3,"a","string",1,1,7,12]`,
		`[buyer.city, buyer["city"], buyer?.city, items[-1], items[0].n, type[0:1]]`:            `["杭州","杭州","杭州",{},2,"a"]`,
		`[no, no.such.field, no?.x, buyer.no, items[9], items[9].n, no[0], no[1:], null]`:       `[null,null,null,null,null,null,null,null,null]`,
		`[no + 1, "a" + no, -no, upper(no), int(no), string(no), len(no), no.Year()]`:           `[null,null,null,null,null,null,null,null]`,
		`[0..no, 0..len(no)-1, concat(items, no), max(1, no), split(type, no), 1 in 0..no]`:     `[null,null,null,null,null,false]`,
		`[reduce([1, 2], (#acc ?? 0) + #, no), sortBy([1, 2], #, "desc"), max(1, count)]`:       `[3,[2,1],3]`,
		`[buyer.city[0:1], buyer.city[1:], buyer.city[:-1], items[1:2], type[no:], (1..3)[1:]]`: `["杭","州","杭",[{"n":3}],null,[2,3]]`,
		`[round(id), floor(id), ceil(id), round(2.5), floor(-0.5), ceil(no)]`:                   `[9007199254740993,9007199254740993,9007199254740993,3,-1,null]`,
		`[no > 1, no <= 1, no == 1, no != 1, no == null, no in [1], 1 in no, no in buyer]`:      `[false,false,false,true,true,false,false,false]`,
		`[not no, no and true, no or true, no ? 1 : 2, no ?? 5, no ?: 6]`:                       `[true,false,true,2,5,6]`,
		`[no contains "a", no startsWith "a", no matches "a", type not in ["b"]]`:               `[false,false,false,true]`,
		`[sum(items, .n), sum([]), count(items, .ok), map(items, .n), items | len()]`:           `[5,0,1,[2,3,null],3]`,
		`[scaled(price, 2), scaled(0.29, 2), scaled("-1e2", 0), int("010"), int(2.9)]`:          `[1250,29,-100,10,2]`,
		`[float(price), int("12.00"), string(1e21), string(buyer), split("a,b", ",")]`:          `[12.5,12,"1000000000000000000000","{\"city\":\"杭州\"}",["a","b"]]`,
		`fromJSON('{"a": [ 9007199254740993 , [ ] , { } ]}').a`:                                 `[9007199254740993,[],{}]`,
		`[time(at, "Asia/Shanghai"), time(ts).UnixMilli() + 1, time(ts).Month() == 11]`:         `["2026-01-02T23:30:00+08:00",1700000000124,true]`,
		`[time(ts, "+08:00").Format("2006-01-02"), time(ts) - time(ts) < duration("1s")]`:       `["2023-11-15",true]`,
		`[$meta.tag, $meta.keys, $meta.properties.region, $meta.id, $meta.born]`:                `["paid",["k"],"east",null,null]`,
		`[19.90 + 0.10 + 5.55, 0.1 * 3, 1.10 * 1.10, 1 / 3, 10.00 / 4, 5.5 % 2, huge + 1]`:      `[25.55,0.3,1.2100,0.3333333333333333,2.50,1.5,18446744073709551616]`,
		`[decimal(price) * count, round(2.345, 2), floor(-2.345, 1), float(0.1) * 3]`:           `[37.50,2.35,-2.4,0.30000000000000004]`,
		`[scaled(1234567890.12345678, 8), 0.1 + 0.2 == 0.3, 1.0 == 1, 1.05 ** 2]`:               `[123456789012345678,true,true,1.1025]`,
		`[time(20000, "days"), time(1700000000, "s", "+08:00"), time(86400000)]`:                `["2024-10-04T00:00:00Z","2023-11-15T06:13:20+08:00","1970-01-02T00:00:00Z"]`,
		`[date("02/01/2026", "dd/MM/yyyy", "+08:00"), time(ts).Format("yyyyMMdd'T'HH")]`:        `["2026-01-02T00:00:00+08:00","20231114T22"]`,
		`[regexExtract(at, "-(..)-"), regexExtractAll(price, "[0-9]+"), regexExtract(at, "x")]`: `["01",["12","50"],null]`,
		`[regexGroups(price, "(?P<yuan>.*)[.](.*)"), regexSplit("a, b", ", *")]`:                `[{"2":"50","yuan":"12"},["a","b"]]`,
		`[regexReplace(type, "(a)", "$1_x$$1"), time(ts, "Asia/Tokyo").Location().String()]`:    `["a_x$1","Asia/Tokyo"]`,
		`[time(20260304100001, "UTC"), time(202603041000), time("202603041000", "ms")]`:         `["2026-03-04T10:00:01Z","1976-06-02T22:37:21Z","1976-06-02T22:37:21Z"]`,
		`regexReplace(price, "([0-9]+)[.]", "${1},")`:                                           `"12,50"`,
		`let len = count; let type = type; type + string(len)`:                                  `"a3"`,
		`1 < len(type) + count < 9 ? upper(type) : "no"`:                                        `"A"`,
		`if count > 1 { {n: count} } else { nil }`:                                              `{"n":3}`,
	} {
		if got, err := evaluate(text); err != nil || got != want {
			t.Errorf("%s\n got %s, %v\nwant %s", text, got, err, want)
		}
	}
}

func TestFaults(t *testing.T) {
	for text, want := range map[string]string{
		`max + 1`:                       "does not fit in 64 bits",
		`-max - 2`:                      "does not fit in 64 bits",
		`id * id`:                       "does not fit in 64 bits",
		`-1 * (-max - 1)`:               "does not fit in 64 bits",
		`div(-max - 1, -1)`:             "does not fit in 64 bits",
		`sum([max, 1])`:                 "does not fit in 64 bits",
		`int(1e19)`:                     "does not fit in 64 bits",
		`count / 0`:                     "division by zero",
		`count % 0`:                     "division by zero",
		`float(1e300) * 1e300`:          "no finite number",
		`1e300 * 1e300 * 1e300 * 1e300`: "more than 1000 digits",
		`"n:" + count`:                  "convert one with string()",
		`price > 10`:                    `cannot compare the text "12.50" and 10`,
		`int(price)`:                    "scaled() to keep it exact",
		`scaled(price, 0)`:              "more than 0 decimal places",
		`regexExtract(type, "(")`:       "missing closing )",
		`regexExtract(type, "a", 2)`:    "has no group 2",
		`time(ts).Format("YYYY-MM-dd")`: "yyyy",
		`time("202603041000")`:          "may be a date or a number of ms",
		`$body`:                         "format: text",
		`any(items,`:                    "YAML takes # for a comment",
		`float("0x10")`:                 "is not a number",
		`count and true`:                "must be true or false",
		`type.x`:                        "fromJSON()",
		`time(at)`:                      "has no time zone",
		`time(1700000000)`:              "looks like a time in s",
		`uper(type)`:                    "did you mean upper?",
		`scaled(price)`:                 "write it as scaled(decimal, places)",
		`$meta.tags`:                    "did you mean tag?",
		`$HOME`:                         "${NAME}",
		`type == “a”`:                   "type plain ones",
		`repeat("a", 1e9)`:              "repeat",
		`len(1..1000000000)`:            "memory budget",
		strings.Repeat("(", 300) + "a" + strings.Repeat(" ?: b)", 300): "too involved",
	} {
		_, err := evaluate(text)
		testkit.WantError(t, err, want)
	}
}

func TestLeaf(t *testing.T) {
	for text, want := range map[string]string{`a`: "a", `a?.b.c`: "c", `$meta.tag`: "tag", `$env["a b"]`: "a b", `a + b`: "", `a[0]`: "", `$env`: "", `(a ?? b).c`: ""} {
		var e expression.Expression
		testkit.Must(t, e.UnmarshalText([]byte(text)))
		if e.Leaf() != want {
			t.Errorf("%s has the leaf %q, want %q", text, e.Leaf(), want)
		}
	}
}
