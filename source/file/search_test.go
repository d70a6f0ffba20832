package file_test

import (
	"errors"
	"io"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/sluice/sluice/internal/testing/testkit"
	"github.com/sluice/sluice/pipelines"
	"github.com/sluice/sluice/source"
	"github.com/sluice/sluice/source/file"
)

// A caller knows more or less of the columns id and name.
type caller func(file.Config) source.Source[row]

func knowsNothing(config file.Config) source.Source[row] { return file.CSV[row](config) }

func expects(config file.Config) source.Source[row] {
	config.Columns = []string{"id", "name", "optional"}
	return file.CSV[row](config)
}

func insists(config file.Config) source.Source[row] {
	var last []string
	return file.Rows(config, func(columns []string) (func([]string, *row) error, error) {
		last = columns
		if !slices.Contains(columns, "id") || !slices.Contains(columns, "name") {
			return nil, errors.New("it lacks id or name")
		}
		return func(cells []string, value *row) error {
			*value = row{last[0]: cells[0], last[1]: cells[1]}
			return nil
		}, nil
	})
}

func TestTheHeaderAndItsDelimiterAreFound(t *testing.T) {
	all, knowing := []caller{knowsNothing, expects, insists}, []caller{expects, insists}
	for text, callers := range map[string][]caller{
		"id;name\n1;Bo\n":                                all,
		"id\tname\n1\tBo\n":                              all,
		"\"id\"|\"name\"\n1|Bo\n":                        all,
		"\uFEFFsep=:\r\nid:name\r\n1:Bo":                 all,
		"Report\nid,name\n1,Bo\n":                        all,
		"Report\nOf May\n\nid;name\n1;Bo":                all,
		"Report,\n,\nid,name\n1,Bo\n":                    all,
		"The 5\" disks\nid,name\n1,Bo\n":                 all,
		"Sales, May\n\nid;name\n1;Bo\n":                  all,
		"Sales, May\nid;name\n1;Bo\n":                    knowing,
		"a,b,c\nid,name\n1,Bo\n":                         knowing,
		strings.Repeat("Note\n", 20) + "id,name\n1,Bo\n": knowing,
		" ID ;Name\n1;Bo\n":                              {expects},
		"Report\nName\nID,NAME\n1,Bo\n":                  {expects},
	} {
		inFolder(t, "a.csv", text)
		for i, from := range callers {
			j, piped := newJob[row](), new(job[row])
			err := errors.Join(j.run(t, from(file.Config{Path: "a.csv"})), piped.run(t, from(file.Config{Path: "-", Stdin: strings.NewReader(text)})))
			if err != nil {
				t.Errorf("%q, caller %d: %v", text, i, err)
			}
			j.want(t, `{"id":"1","name":"Bo"}`)
			piped.want(t, `{"id":"1","name":"Bo"}`)
		}
	}
}

func TestAFirstRowThatServesStaysTheHeader(t *testing.T) {
	for _, c := range []struct {
		from       caller
		text, want string
	}{
		{knowsNothing, "name\nBo\n7\n", `{"name":"Bo"} {"name":"7"}`},
		{knowsNothing, "id,a|b\n1,x\n", `{"a|b":"x","id":"1"}`},
		{knowsNothing, "id;a, b\n1;x\n", `{"a, b":"x","id":"1"}`},
		{knowsNothing, ",,\n\n", ``},
		{expects, "id;a, b\n1;2,5\n", `{"a, b":"2,5","id":"1"}`},
		{expects, "name\na;b\nc;1\n", `{"name":"a;b"} {"name":"c;1"}`},
		{expects, "ID,id\n1,2\n", `{"ID":"1","id":"2"}`},
		{expects, "id,x\nid,name\n", `{"id":"id","x":"name"}`},
	} {
		inFolder(t, "a.csv", c.text)
		j := newJob[row]()
		testkit.Must(t, j.run(t, c.from(file.Config{Path: "a.csv"})))
		j.want(t, strings.ReplaceAll(c.want, "} {", "}\n{"))
	}
}

func TestAnUnclearHeaderStopsEvenAJobThatSkips(t *testing.T) {
	for _, c := range []struct {
		from       caller
		text, want string
	}{
		{knowsNothing, "id;a, b\n1;2,5\n", `line 1, the header: both ',' and ';' could separate its columns; set the delimiter`},
		{knowsNothing, "Report\nname;city\nBo;Bern\n", "line 2, the header: it could also be a row of data, with the header on line 1; name the columns"},
		{expects, "2,Al\nid,name\n1,Bo\n", "line 2, the header: line 1 is above it, and could be a row of data"},
		{expects, "2,\nid,name\n1,Bo\n", "line 1 is above it"},
		{expects, "Al\nname\nBo\n", "line 1 is above it"},
		{expects, "ID,Id\n1,2\n", `line 1, the header: both "ID" and "Id" could be the column "id"`},
		{insists, "id,nam\nx,Al\nid,name\n1,Bo\n", "line 1, the header: it lacks id or name"},
		{insists, "1;Bo\n2;Al\n", "line 1, the header: it lacks id or name"},
	} {
		inFolder(t, "a.csv", c.text)
		j := newJob[row]()
		j.config.SkipBadRecords = true
		testkit.WantError(t, j.run(t, c.from(file.Config{Path: "a.csv"})), c.want)
	}
	write(t, "a.csv", "sep=;\na;b\n")
	testkit.WantError(t, newJob[row]().run(t, table(',')), "line 1: it says that the delimiter is ';'")
	write(t, "a.csv", "Report\n\nid;nam\n1;Bo\n")
	type person struct{ ID, Name string }
	testkit.WantError(t, newJob[person]().run(t, file.CSV[person](file.Config{Path: "a.csv"})), `line 3, the header: it has no column "Name"`)
}

func TestAJobResumesBelowATitle(t *testing.T) {
	inFolder(t, "a.csv", "Report\n\nid;name\n1;Bo\n2\n")
	j := newJob[row]()
	testkit.WantError(t, j.run(t, table(0)), "a.csv, line 5")
	write(t, "a.csv", "Report\n\nid;name\n1;Bo\n2;Al\n")
	testkit.Must(t, j.run(t, table(0)))
	j.want(t, `{"id":"1","name":"Bo"}`, `{"id":"2","name":"Al"}`)
}

func TestAPlainHeaderOnAnOpenPipeWaitsForNoMoreThanARow(t *testing.T) {
	in, out := io.Pipe()
	defer out.Close()
	j := &job[row]{config: pipelines.Config{Interval: 10 * time.Millisecond}}
	run := testkit.Start(t, j.build(knowsNothing(file.Config{Path: "-", Stdin: in})).Run)
	_, err := io.WriteString(out, "id;name\n1;Bo\n")
	testkit.Must(t, err)
	testkit.Await(t, "the row is out", func() bool { return j.out.Has("Bo") })
	testkit.Must(t, run.Stop())
}
