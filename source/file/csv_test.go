package file_test

import (
	"encoding/json"
	"strings"
	"testing"
	"time"

	"github.com/sluice/sluice/internal/testing/testkit"
	"github.com/sluice/sluice/source"
	"github.com/sluice/sluice/source/file"
)

type row = map[string]string

func table(delimiter rune) source.Source[row] {
	return file.CSV[row](file.Config{Path: "*.csv", Delimiter: delimiter, MaxLineBytes: 40})
}

func TestTablesAsPeopleSaveThemReadLikeCleanOnes(t *testing.T) {
	for text, delimiter := range map[string]rune{
		"id,note\n007,\"a, \"\"b\"\"\n\nc\"\n8,\n":                           0,
		"\uFEFF\"id\",note \r\n\r\n007,\"a, \"\"b\"\"\n\nc\"\r\n,\r\n8,\"\"": 0,
		";;;\n;id;note;\n;007;\"a, \"\"b\"\"\n\nc\";\n;8;;\n;;;\n":           ';',
		"note\tid\n\"a, \"\"b\"\"\n\nc\"\t007\n\t8\n":                        '\t',
		"id;note\r007;\"a, \"\"b\"\"\r\rc\"\r8;\r":                           0,
		"id|note\r\r\n007|\"a, \"\"b\"\"\n\nc\"\r\r\n8|\r\r\n":               0,
		"id, \"note\"\n007, \"a, \"\"b\"\"\n\nc\"\n8, \n":                    0,
		"id, note\n007, \"a, \"\"b\"\"\n\nc\"\n8, \n":                        0,
	} {
		inFolder(t, "a.csv", text, "empty.csv", "", "header.csv", "id")
		j, piped := newJob[row](), new(job[row])
		testkit.Must(t, j.run(t, table(delimiter)))
		testkit.Must(t, piped.run(t, file.CSV[row](file.Config{Path: "-", Stdin: strings.NewReader(text), Delimiter: delimiter})))
		for _, j := range []*job[row]{j, piped} {
			j.want(t, `{"id":"007","note":"a, \"b\"\n\nc"}`, `{"id":"8","note":""}`)
		}
	}
}

func TestABadHeaderStopsEvenAJobThatSkips(t *testing.T) {
	for text, want := range map[string]string{
		"a,a\n1,2": `two columns are called "a"`, "a,b\r1,\"2\n\"\r3,4": "carriage return",
		"a\x00,\x00b\x00": "not UTF-8", "\"a,b\n1,2": "not closed", strings.Repeat("a", 41): "longer than the limit",
	} {
		inFolder(t, "a.csv", text)
		j := newJob[row]()
		j.config.SkipBadRecords = true
		testkit.WantError(t, j.run(t, table(0)), "a.csv, line 1, the header", want)
	}
	write(t, "a.csv", "a;b\n1;2")
	testkit.WantError(t, newJob[row]().run(t, table(',')), "line 1, the header", "separated by ';'")
	testkit.WantError(t, newJob[row]().run(t, table('"')), "the delimiter is")
}

func TestABadRowIsNamedAndCostsNoOther(t *testing.T) {
	for bad, want := range map[string]string{
		"1": "has 1 cells, and the header on line 1 has 2", "1,2,3": "has 3 cells", `1,5" disk`: "quote is out of place", "1,caf\xe9": "not UTF-8",
		"\uFEFFa,b": "repeats the header", "1,\"x\n" + strings.Repeat("y", 39): "runs to line 5, it is longer than the limit",
	} {
		inFolder(t, "a.csv", "a,b\n\"x\ny\", 1\n"+bad+"\nz,2\n")
		j := newJob[row]()
		testkit.WantError(t, j.run(t, table(0)), "a.csv, line 4: ", want)
		j.config.SkipBadRecords = true
		testkit.Must(t, j.run(t, table(0)))
		j.want(t, `{"a":"x\ny","b":" 1"}`, `{"a":"z","b":"2"}`)
	}
}

func TestAHeaderCanBeMendedUntilARowIsRead(t *testing.T) {
	inFolder(t, "a.csv", "a\n\n1,2\n3\n")
	j := newJob[row]()
	testkit.WantError(t, j.run(t, table(0)), "line 3", "no title above it")
	write(t, "a.csv", "a,b\n1,2\n3\n")
	testkit.WantError(t, j.run(t, table(0)), "line 3", "has 1 cells")
	write(t, "a.csv", "b,a\n1,2\n3,4\n")
	testkit.WantError(t, j.run(t, table(0)), "has changed")
	write(t, "a.csv", "a,b\n1,2\n3,4\n")
	testkit.Must(t, j.run(t, table(0)))
	j.want(t, `{"a":"1","b":"2"}`, `{"a":"3","b":"4"}`)
}

type stamp struct{ At time.Time }

type order struct {
	ID string `json:"id"`
	stamp
	Qty     uint8 `csv:"how many" json:"qty"`
	Cents   *int
	Weight  float64
	Paid    bool
	Coupon  *string `json:",omitempty"`
	Ignored []int   `json:"-"`
}

func TestRowsBecomeStructs(t *testing.T) {
	const header, good = "paid,ID,at,how many,cents,weight,other\n", "TRUE,007,2026-01-02T03:04:05Z,010, -5 ,1.5,x\n"
	orders := file.CSV[order](file.Config{Path: "a.csv"})
	inFolder(t, "a.csv", header+good+"0,,2026/01/02 03:04:05 +00:00,1.0,,2,\n")
	j := newJob[order]()
	testkit.Must(t, j.run(t, orders))
	j.want(t, `{"id":"007","At":"2026-01-02T03:04:05Z","qty":10,"Cents":-5,"Weight":1.5,"Paid":true}`,
		`{"id":"","At":"2026-01-02T03:04:05Z","qty":1,"Cents":null,"Weight":2,"Paid":false}`)

	for _, c := range [][3]string{
		{"010", "256", `line 2: column "how many" holds "256": it must be plain digits that fit uint8`}, {"010", "", "fill the cell"},
		{"010", "1.000", "plain digits"}, {"05Z", "05", "it has no offset"},
		{"1.5", "NaN", "a number such as"}, {"TRUE", "yes", "true or false"}, {"2026-01-02", "02/01/2026", `column "At" holds "02/01/2026T03:04:05Z": it must be a time`},
		{"weight", "mass", `the header: it has no column "Weight"`},
	} {
		write(t, "a.csv", strings.Replace(header+good, c[0], c[1], 1))
		testkit.WantError(t, newJob[order]().run(t, orders), c[2])
	}
	_, err := file.CSV[struct{ Tags []string }](file.Config{Path: "a.csv"}).Describe()
	testkit.WantError(t, err, "the field Tags")
	_, err = file.CSV[int](file.Config{Path: "a.csv"}).Describe()
	testkit.WantError(t, err, "use a struct or map")
}

func TestATimeWithNoOffsetIsReadInTheZone(t *testing.T) {
	inFolder(t, "a.csv", "at\n2026/03/04 10:00:01\n2026-03-04T10:00:01.5-02:00\n")
	j := newJob[stamp]()
	testkit.WantError(t, j.run(t, file.CSV[stamp](file.Config{Path: "a.csv"})), "line 2", "Config.Zone")
	testkit.Must(t, j.run(t, file.CSV[stamp](file.Config{Path: "a.csv", Zone: time.FixedZone("", 8*3600)})))
	j.want(t, `{"At":"2026-03-04T10:00:01+08:00"}`, `{"At":"2026-03-04T10:00:01.5-02:00"}`)
}

func TestAQuotedCellKeepsItsLineEndings(t *testing.T) {
	inFolder(t, "a.csv", "id,\"a\r\nb\"\r\n1,\"one\r\ntwo\nthree\r\r\n\"\r\n")
	j := newJob[row]()
	testkit.Must(t, j.run(t, table(0)))
	j.want(t, `{"a\r\nb":"one\r\ntwo\nthree\r\r\n","id":"1"}`)
}

func TestANumberIsReadOnlyIfItsMarksAreClear(t *testing.T) {
	type priced struct {
		Price float64
		Exact json.Number
	}
	for _, c := range []struct {
		delimiter  string
		decimal    rune
		cell, want string
	}{
		{";", 0, "12,5", "12.5"}, {";", 0, "12.5", "12.5"}, {";", 0, "0,125", "0.125"}, {";", 0, "1234.567", "1234.567"},
		{";", 0, "-1.234,5", "-1234.5"}, {";", 0, "1.234.567", "1234567"}, {";", 0, "\u22121\u00a0234,5", "-1234.5"},
		{";", 0, "1.234", "it could be 1.234 or 1234; set the decimal mark"}, {";", 0, "1,234", "it could be 1234 or 1.234"}, {";", 0, "1,2,3", "it must be a number"},
		{";", '.', "1.234", "1.234"}, {";", ',', "1.234", "1234"}, {";", ',', "1,234", "1.234"},
		{";", ',', "12.5", "it must be a number such as 1234,5"}, {";", '.', "12,5", "it must be a number such as 1234.5"},
		{",", 0, "(1,234.5)", "-1234.5"}, {";", 0, "12,5-", "-12.5"}, {",", 0, "－１２．５", "-12.5"},
		{",", 0, "1.234", "1.234"}, {",", 0, "1,234.5", "1234.5"}, {",", 0, "1,234", "it could be"}, {",", '.', "1,234", "1234"},
		{"\t", 0, "12,5", `it must be a number such as 1234.5; if the file has decimal commas, set the decimal mark to a comma`}, {"\t", ',', "12,5", "12.5"},
	} {
		inFolder(t, "a.csv", "price"+c.delimiter+"exact\n\""+c.cell+`"`+c.delimiter+`"`+c.cell+`"`)
		j := newJob[priced]()
		err := j.run(t, file.CSV[priced](file.Config{Path: "a.csv", Decimal: c.decimal}))
		if strings.HasPrefix(c.want, "it ") {
			testkit.WantError(t, err, "line 2", c.cell, c.want)
			continue
		}
		testkit.Must(t, err)
		j.want(t, `{"Price":`+c.want+`,"Exact":`+c.want+`}`)
	}
	write(t, "a.csv", "ID;Price\n1.234;12,5\n")
	j := newJob[row]()
	testkit.Must(t, j.run(t, file.CSV[row](file.Config{Path: "a.csv", Numbers: []string{"price"}})))
	j.want(t, `{"ID":"1.234","price":"12.5"}`)
	testkit.WantError(t, j.run(t, file.CSV[row](file.Config{Path: "a.csv", Decimal: ';'})), "the decimal mark")
}

func TestATotalRowIsNoRecord(t *testing.T) {
	const records = "id,note,n\nTotal,oil,1\nTotal,2,3\nb,,4\n"
	inFolder(t, "a.csv", records)
	j := newJob[row]()
	testkit.Must(t, j.run(t, file.CSV[row](file.Config{Path: "a.csv"})))
	j.want(t, `{"id":"Total","n":"1","note":"oil"}`, `{"id":"Total","n":"3","note":"2"}`, `{"id":"b","n":"4","note":""}`)
	for _, total := range []string{"TOTAL,,8", "合计：,,8"} {
		write(t, "a.csv", records+total)
		testkit.WantError(t, newJob[row]().run(t, file.CSV[row](file.Config{Path: "a.csv"})), "line 5", "the total of the others")
	}
}
