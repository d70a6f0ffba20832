package job_test

import (
	"os"
	"strings"
	"testing"

	"github.com/sluice/sluice/internal/testing/testkit"
	"github.com/sluice/sluice/pipelines/job"
	"github.com/sluice/sluice/pipelines/job/connectors"
)

// runOnText runs a job in a new folder, where the text is in.jsonl, in.csv and standard input.
func runOnText(t *testing.T, source, rest, text string) (string, error) {
	t.Helper()
	t.Chdir(t.TempDir())
	if !strings.Contains(rest, "sink:") {
		rest += "\nsink: {stdout: {}}"
	}
	for name, content := range map[string]string{"job.yaml": "name: test\nsource: {file: {" + source + "}}\n" + rest, "in.jsonl": text, "in.csv": text} {
		testkit.Must(t, os.WriteFile(name, []byte(content), 0o600))
	}
	var out testkit.Log
	p, err := job.Load("job.yaml", job.Options{Components: connectors.All(), Stdin: strings.NewReader(text), Stdout: &out, Logger: new(testkit.Log).Logger()})
	if err == nil {
		err = p.Run(t.Context())
	}
	return strings.TrimSpace(out.String()), err
}

func TestFileSources(t *testing.T) {
	const timed = ", event_time: {field: ts}"
	steps, total := strings.TrimPrefix(totals, header+"    event_time: {field: ts, max_delay: 1s}\n"), totalsRow(`"店"`, "10", 2)
	for _, c := range []struct{ source, steps, text, want string }{
		{"path: '*.jsonl'" + timed, steps, paid + "\r\n\n" + paid, total},
		{"path: '-'" + timed, steps, paid + "\n" + paid, total},
		{"path: in.csv, numbers: [cents, ts]" + timed, steps, "id,shop,status,cents,ts\n1,店,paid,4,1700000001000\n2,店,paid,6,1700000001000", total},
		{"path: '-', format: bytes", "", "a \"b\"\r\n\nc", "a \"b\"\nc"},
		{"path: in.csv, delimiter: tab, numbers: n, booleans: ok", "", "id\tn\tok\n007\t1.50\tTRUE\n123\t\t\n", `{"id":"007","n":1.50,"ok":true}` + "\n" + `{"id":"123","n":null,"ok":null}`},
		{"path: in.csv, numbers: []", "", "id\n123", `{"id":"123"}`},
		{"path: in.csv", "steps: {map: {id: let x = id; x}}", "id,n\n007,5", `{"id":"007"}`},
	} {
		if got, err := runOnText(t, c.source, c.steps, c.text); err != nil || got != c.want {
			t.Errorf("%s gave %v and\n%s\nwant\n%s", c.source, err, got, c.want)
		}
	}
}

func TestFileSourceFaults(t *testing.T) {
	for _, c := range []struct{ source, rest, text, want string }{
		{"path: in.csv", "", "id,shop,cents\n123,a,5", `in.csv, line 2: digits in CSV may be a number or text, such as an id; add columns: {id: decimal, cents: decimal}`},
		{"path: in.csv, numbers: n", "", "n,a\n\"1,250\",x", `line 2: column "n" holds "1,250"`},
		{"path: in.csv, columns: {n: bigint}", "", "n\n99999999999999999999", "which is no bigint; declare it as decimal"},
		{"path: in.csv, booleans: n", "", "n\nyes", "must be true, false"},
		{"path: in.csv", "steps: {filter: status == 'paid'}", "State\npaid", `uses the column "status", but there are only ["State"]`},
		{"path: in.jsonl", "steps: {filter: n > 1}", "{\"n\":2}\n\n{\"n\":\"2\"}", `stage "step 1 (filter)": in.jsonl, line 3`},
		{"path: in.jsonl", "", "[\n{}\n]", "each line must be one whole object"},
		{"path: in.jsonl", "", "{}\r{}\r", "carriage return"},
		{"path: in.jsonl", "", "{\"a\":\"caf\xe9\"}", "not UTF-8"},
		{"path: in.jsonl, max_line_bytes: 1B", "", "{}", "limit of 1 bytes"},
		{"path: in.jsonl, numbers: n", "", "", "applies only with format: csv"},
		{"path: in.csv, delimiter: comma", "", "", "job.yaml:2:42: delimiter"},
		{"path: in.csv, numbers: n, booleans: n", "", "", "choose one"},
		{"path: '-'", "checkpoint: {store: state.db}", "", "cannot have a checkpoint store"},
	} {
		_, err := runOnText(t, c.source, c.rest, c.text)
		testkit.WantError(t, err, c.want)
	}
}
