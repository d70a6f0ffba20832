package sql_test

import (
	"fmt"
	"math"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/sluice/sluice/internal/rows"
	"github.com/sluice/sluice/internal/sql"
	"github.com/sluice/sluice/internal/testing/flinksql"
	"github.com/sluice/sluice/internal/testing/testkit"
)

// Each line of the file has an expression over this row, and then the type and the value that Flink gives it.
const (
	expressionsFile = "testdata/expressions.tsv"
	sampleColumns   = "i int, n int, ni int, b bigint, d decimal(10,2), e decimal(6,4), f double, t boolean, s string, u string, ns string, digits string, csv string, url string, j string, " +
		"moment timestamp, dt date, a array<int>, m map<string,int>, r row<name string, age int>"
	sampleRow = `{"i":7,"n":-7,"b":1234567,"d":12.34,"e":1.5555,"f":2.5,"t":true,"s":"Hello World","u":"你好，世界","digits":"123","csv":"a,b,,d",` +
		`"url":"https://example.com/x/y.html?a=1&b=two#top","j":"{\"a\":1,\"b\":{\"c\":\"x\"},\"list\":[1,2.5],\"yes\":true}",` +
		`"moment":"2024-02-29 13:45:56.789","dt":"2024-01-31","a":[3,1,null,3],"m":{"x":1},"r":{"name":"Ann","age":30}}`
	fromSample = " FROM (SELECT *, moment AS ts FROM sample)"
)

func evaluate(t *testing.T, expression string) (rows.Type, rows.Value, error) {
	c, text := catalog{"sample": {columns: sampleColumns}}, "SELECT "+expression+fromSample
	if _, err := c.compile(t, sql.Job, text); err != nil {
		return rows.Type{}, rows.Nil(), err
	}
	r := c.start(t, sql.Job, text)
	r.push("sample", 0, sampleRow)
	if err := r.Err(); err != nil {
		return rows.Type{}, rows.Nil(), err
	}
	columns, _ := r.out.Rows.Schema.Known()
	return columns[0].Type, r.values()[0][0], nil
}

func TestExpressionsAgreeWithFlink(t *testing.T) {
	if flink := flinksql.Start(t); flink != nil {
		recordExpressions(t, flink)
	}
	for _, line := range readExpressions(t) {
		kind, got, err := evaluate(t, line[0])
		want, _ := rows.Parse(line[2])
		x, _ := got.AsFloat()
		y, _ := want.AsFloat()
		// The last digit of a logarithm or a sine depends on the library.
		isEqual := string(got.AppendJSON(nil)) == line[2] || got.Kind() == rows.Float && want.IsNumber() && math.Abs(x-y) <= 1e-15*math.Abs(y)
		if err != nil || !isEqual || kind.String() != ownName(line[1]) {
			t.Errorf("%s is %s %s (%v), and in Flink %s %s", line[0], kind, got.AppendJSON(nil), err, line[1], line[2])
		}
	}
}

func readExpressions(t testing.TB) (lines [][]string) {
	text, err := os.ReadFile(expressionsFile)
	testkit.Must(t, err)
	for line := range strings.Lines(string(text)) {
		lines = append(lines, strings.Split(strings.TrimSuffix(line, "\n"), "\t"))
	}
	return lines
}

// ownName gives the type that stands for one of Flink's.
func ownName(flink string) string {
	for pattern, own := range map[string]string{`(VAR)?CHAR\(\d+\)`: "STRING", `TIMESTAMP(_LTZ)?\(\d\)`: "TIMESTAMP", `TINYINT|SMALLINT`: "INT", `\sNOT NULL|\s`: ""} {
		flink = regexp.MustCompile(pattern).ReplaceAllString(flink, own)
	}
	return strings.ToLower(flink)
}

func recordExpressions(t *testing.T, flink *flinksql.Session) {
	path := filepath.Join(t.TempDir(), "sample.jsonl")
	testkit.Must(t, os.WriteFile(path, []byte(sampleRow), 0o600))
	flink.Must(fmt.Sprintf("CREATE TABLE sample (%s) WITH ('connector' = 'filesystem', 'format' = 'json', 'path' = '%s')", strings.Replace(sampleColumns, "timestamp", "timestamp(3)", 1), path))
	var text strings.Builder
	var ask func(expressions []string)
	ask = func(expressions []string) {
		answer, err := flink.Ask("SELECT " + strings.Join(expressions, ", ") + fromSample)
		switch half := len(expressions) / 2; {
		case err == nil:
			for i, e := range expressions {
				fmt.Fprintf(&text, "%s\t%s\t%s\n", e, answer.Types[i], answer.Rows[0][i])
			}
		case half > 0:
			ask(expressions[:half])
			ask(expressions[half:])
		default:
			fmt.Fprintf(&text, "%s\trefused\t%.200q\n", expressions[0], err)
		}
	}
	for lines := range slices.Chunk(readExpressions(t), 32) {
		var expressions []string
		for _, line := range lines {
			expressions = append(expressions, line[0])
		}
		ask(expressions)
	}
	testkit.Must(t, os.WriteFile(expressionsFile, []byte(text.String()), 0o600))
}

func TestWhatWouldBeSilentlyWrongIsAnError(t *testing.T) {
	for expression, want := range map[string]string{
		"i * 2147483647":                "does not fit in an INT",
		"b * 9223372036854775807":       "does not fit in 64 bits",
		"ABS(i - 7 - 2147483647 - 1)":   "does not fit in an INT",
		"CAST(b AS SMALLINT)":           "outside the range from -32768 to 32767",
		"CAST(b AS DECIMAL(3, 0))":      "does not fit in decimal(3,0)",
		"f / 0":                         "division by zero",
		"SQRT(n)":                       "number",
		"TO_TIMESTAMP(s)":               "is no time",
		"UNIX_TIMESTAMP(s)":             "is no time",
		"TO_DATE('2024-02-3' || '0')":   "is no time",
		"REGEXP(s, '(?=' || s || ')')":  "invalid or unsupported Perl syntax",
		"REPEAT(s, 100000000)":          "longer than 64 MiB",
		"TIMESTAMPADD(YEAR, b, moment)": "outside the years",
	} {
		if _, got, err := evaluate(t, expression); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s gives %s and %v, want an error with %q", expression, got, err, want)
		}
	}
}
