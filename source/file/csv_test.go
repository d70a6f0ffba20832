package file_test

import (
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
		"id,note\n007,\"a, \"\"b\"\"\n\nc\"\n8,\n":                               0,
		"\uFEFF\"id\",note \r\n\r\n007,\"a, \"\"b\"\"\r\n\r\nc\"\r\n,\r\n8,\"\"": 0,
		";;;\n;id;note;\n;007;\"a, \"\"b\"\"\n\nc\";\n;8;;\n;;;\n":               ';',
		"note\tid\n\"a, \"\"b\"\"\n\nc\"\t007\n\t8\n":                            '\t',
		"id, note\n007, \"a, \"\"b\"\"\n\nc\"\n8, \n":                            0,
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
		"a;b\n1;2": "separated by ';'", "a,a\n1,2": `two columns are called "a"`, "a,b\r1,\"2\"\r3,4": "carriage return",
		"a\x00,\x00b\x00": "not UTF-8", "\"a,b\n1,2": "not closed", strings.Repeat("a", 41): "longer than the limit",
	} {
		inFolder(t, "a.csv", text)
		j := newJob[row]()
		j.config.SkipBadRecords = true
		testkit.WantError(t, j.run(t, table(0)), "a.csv, line 1, the header", want)
	}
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
	inFolder(t, "a.csv", "Report,\n\na,b\n1,2\n3\n")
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
	inFolder(t, "a.csv", header+good+"0,,2026-01-02T03:04:05Z,1,,2,\n")
	j := newJob[order]()
	testkit.Must(t, j.run(t, orders))
	j.want(t, `{"id":"007","At":"2026-01-02T03:04:05Z","qty":10,"Cents":-5,"Weight":1.5,"Paid":true}`,
		`{"id":"","At":"2026-01-02T03:04:05Z","qty":1,"Cents":null,"Weight":2,"Paid":false}`)

	for _, c := range [][3]string{
		{"010", "256", `line 2: column "how many" holds "256": it must be plain digits that fit uint8`}, {"010", "", "fill the cell"},
		{"1.5", "NaN", "a number such as"}, {"TRUE", "yes", "true or false"}, {"2026-01-02", "02/01/2026", `column "at"`},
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
