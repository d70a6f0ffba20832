package job_test

import (
	"reflect"
	"strings"
	"testing"

	"github.com/sluice/sluice/internal/testing/testkit"
)

func TestBadRecordsAreSkippedOrBecomeDeadLetters(t *testing.T) {
	lines, err := run(t, header+"bad_records: {action: skip}\n", `{"a":1}`, "{")
	testkit.Must(t, err)
	if !reflect.DeepEqual(lines, []string{`{"a":1}`}) {
		t.Errorf("got %q", lines)
	}
	lines, err = run(t, header+"steps: [{filter: a}]\nbad_records: {dead_letters: {stdout: {}}}\n", `{"a":1}`, "\xff")
	testkit.Must(t, err)
	const queue = `"source":"source","queue":"topic orders, broker broker-a, queue 0","queue_id":"broker-a/0"`
	if len(lines) != 2 || !strings.HasSuffix(lines[0], queue+`,"offset":1,"body":null,"body_base64":"/w==","record":null}`) ||
		lines[1] != `{"stage":"step 1 (filter)","error":"a is 1, but a filter must be true or false",`+queue+`,"offset":0,"body":"{\"a\":1}","body_base64":null,"record":"{\"a\":1}"}` {
		t.Errorf("got %q", lines)
	}
}

func TestAJobThatSkipsMustNameItsCSVNumbers(t *testing.T) {
	_, err := load(t, "name: test\nsource: {file: {path: in.csv}}\nsink: {stdout: {}}\nbad_records: {action: skip}\n", "", new(testkit.Log))
	testkit.WantError(t, err, "which CSV columns are numbers")
}
