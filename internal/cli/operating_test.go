package cli

import (
	"os"
	"regexp"
	"testing"

	"github.com/sluice/sluice/internal/cli/orders"
	"github.com/sluice/sluice/internal/engine/admin"
	"github.com/sluice/sluice/internal/testing/testkit"
	"github.com/sluice/sluice/rocketmq/rocketmqtest"
)

const runningSum = `name: sum
source:
  pull: {nameservers: "${NAMESRV}", topic: orders, group: sum, columns: {n: "${TYPE:-json}"}}
steps:
  - filter: ${FILTER:-n > 0 and $meta.topic == "orders"}
  - deduplicate: {name: seen, key: "${KEY:-n}", within: 1h}
  - aggregate: {name: total, fields: {n: sum(int(n))}}
checkpoint: {store: "${STORE:-state/sum.db}", interval: 50ms}
bad_records: {dead_letters: {file: {path: letters}}}
sink: {stdout: {}}
`

// stoppedSum has added up 1 and 2, and has 4 to read.
func stoppedSum(t *testing.T) (file string) {
	embedded(t, rocketmqtest.Config{}, 1)
	return runSum(t)
}

func runSum(t *testing.T) (file string) {
	file = writeFile(t, "sum.yaml", runningSum)
	feed(t, "{\"n\":1}\n{\"n\":2}", "produce", "-t", "orders").want(0)
	start(t, "run", file).await(`{"n":3}`).interrupt().want(0)
	feed(t, `{"n":4}`, "produce", "-t", "orders").want(0)
	return file
}

func wantMatch(t *testing.T, i *invocation, pattern string) {
	t.Helper()
	if out := i.want(0).stdout.String(); !regexp.MustCompile(pattern).MatchString(out) {
		t.Errorf("%s does not match\n%s", pattern, out)
	}
}

func TestBesideAJobOnALocalFileOnlyStatusWorks(t *testing.T) {
	file := stoppedSum(t)
	wantMatch(t, start(t, "status", file), `(?s)Phase +stopped.*source +broker-a/0 +- +2 +1 +\d+s ago`)
	start(t, "savepoint", file, "a.savepoint").want(0)

	run := start(t, "run", file).await(`{"n":7}`)
	testkit.Await(t, "the broker shows no lag", func() bool {
		s := decodeLines[admin.Status](start(t, "status", file, "--json"))[0]
		return s.Phase == "locked" && *s.Queues[0].Offset == 3 && *s.Queues[0].Lag == 0
	})
	letters := writeFile(t, "letters.jsonl", `{"stage":"a","source":"source","queue_id":"broker-a/0","offset":0}`)
	for _, args := range [][]string{
		{"reset", file, "--to", "earliest"}, {"savepoint", file, "b.savepoint"}, {"restore", file, "a.savepoint", "--yes"}, {"inspect", file}, {"redrive", file, letters},
	} {
		start(t, args...).want(exitFailure, "stop the job first")
	}
	if _, err := os.Stat("b.savepoint"); err == nil {
		t.Error("a savepoint that failed left a file")
	}
	run.interrupt().want(0)
	if run.stderr.Has("level=WARN") {
		t.Errorf("the commands disturbed the job:\n%s", &run.stderr)
	}
}

func TestCommandsCreateNoStoreForAJobThatNeverRan(t *testing.T) {
	embedded(t, rocketmqtest.Config{}, 1)
	file := writeFile(t, "sum.yaml", runningSum)
	wantMatch(t, start(t, "status", file), `Phase +new`)
	letters := writeFile(t, "letters.jsonl", `{"stage":"a","source":"source","queue_id":"broker-a/0","offset":0}`)
	for _, args := range [][]string{{"reset", file, "--to", "earliest"}, {"savepoint", file, "a.savepoint"}, {"inspect", file}, {"redrive", file, letters}} {
		start(t, args...).want(exitFailure, "holds no job")
	}
	if _, err := os.Stat("state"); err == nil {
		t.Error("the store's folder was created")
	}
}

func TestResetShowsItsPlanAndNeedsYes(t *testing.T) {
	file := stoppedSum(t)
	wantMatch(t, start(t, "reset", file, "--to", "earliest"), `(?s)broker-a/0 +2 +0 +reads 2 again.*dropped.*: seen, total.*Nothing was changed`)
	wantMatch(t, start(t, "reset", file, "--to", "1h", "--state", "keep"), `(?s)reads 2 again.*kept: seen, total.*counts twice`)
	wantMatch(t, start(t, "reset", file, "--to", "latest", "--json"), `^{"reset":false,.*"from":2,"to":3}\],"kept_state":\["seen","total"\],"dropped_state":\[\]}`)
	start(t, "reset", file, "--offset", "broker-a/0=1", "--yes").want(exitFailure, `the state of "total"`, "--partial-totals")
	wantMatch(t, start(t, "reset", file, "--offset", "broker-a/0=1", "--partial-totals", "--yes"), `(?s)2 +1 +reads 1 again.*replace whole ones.*is reset`)
	start(t, "run", file).await(`{"n":6}`).interrupt().wantLines(`{"n":2}`, `{"n":6}`)

	start(t, "reset", file).want(exitUsage, "either --to")
	start(t, "reset", file, "--to", "yesterday").want(exitUsage, "is no position")
	start(t, "reset", file, "--offset", "7").want(exitUsage, "broker-a/3=1072")
	start(t, "reset", file, "--to", "latest", "--state", "lose").want(exitUsage, "keep or drop")
	start(t, "reset", file, "--offset", "0=1", "--yes").want(exitFailure, "its queues are broker-a/0")
}

func TestAJobOnFilesStartsOverWithTheFilesThatThereAreNow(t *testing.T) {
	isolate(t, "")
	file := writeFile(t, "job.yaml", "name: a\nsource: {file: {path: '*.jsonl'}}\nsteps: {aggregate: {name: total, fields: {n: sum(n)}}}\nsink: {stdout: {}}")
	writeFile(t, "a.jsonl", `{"n":1}`)
	start(t, "run", file).wantLines(`{"n":1}`)
	wantMatch(t, start(t, "status", file), `(?s)finished.*the end`)
	writeFile(t, "b.jsonl", `{"n":2}`)
	start(t, "reset", file, "--to", "latest").want(exitFailure, "only be reset to its earliest")
	wantMatch(t, start(t, "reset", file, "--to", "earliest", "--yes"), "reads all of it again")
	start(t, "run", file).wantLines(`{"n":1}`, `{"n":3}`)
}

func TestSavepointInspectAndRestore(t *testing.T) {
	file := stoppedSum(t)
	start(t, "savepoint", file, "a.savepoint").want(0, "Wrote a.savepoint")
	start(t, "savepoint", file, "a.savepoint").want(exitUsage, "is left alone")
	for _, path := range []string{file, "a.savepoint"} {
		wantMatch(t, start(t, "inspect", path), `(?s)Format +2.*topic orders, broker broker-a, queue 0 +2\n.*seen +[1-9].*total +[1-9]`)
	}
	wantMatch(t, start(t, "status", file), `STAGE +KEYS +MEMORY +DISK +STORE\nseen +2 +[1-9].*B +0 B +[1-9].*B\n`)
	if c := decodeLines[admin.Contents](start(t, "inspect", "a.savepoint", "--json"))[0]; c.Job != "sum" || len(c.Stages) != 2 {
		t.Errorf("got %+v", c)
	}
	start(t, "inspect", "state/sum.db").want(exitUsage, "give the file of the job")
	start(t, "restore", file, "a.savepoint").want(exitFailure, "add --yes")
	start(t, "restore", file, file).want(exitFailure, "not a savepoint")
	start(t, "restore", file).want(exitUsage, "give a job file and a savepoint")

	t.Setenv("STORE", "other.db")
	start(t, "restore", file, "a.savepoint").want(0)
	start(t, "run", file).await(`{"n":7}`).interrupt().wantLines(`{"n":7}`)
}

func TestAChangedKeyIsRefusedUnlessItsStateIsDropped(t *testing.T) {
	file := stoppedSum(t)
	t.Setenv("KEY", "n + 1")
	start(t, "run", file).want(exitFailure, `stateful stage "seen" has changed: it was "by n" and is now "by n + 1"`, `--drop-state "seen"`)
	start(t, "run", file, "--drop-state", "seen").await(`{"n":7}`).interrupt().want(0, "dropped what a stage had saved")
	t.Setenv("KEY", "(n+1)")
	start(t, "run", file).await("resuming").interrupt().want(0)
}

func TestAKeysNewTypeIsRefusedUnlessTheSavedKeysHaveIt(t *testing.T) {
	file := stoppedSum(t)
	t.Setenv("FILTER", "true")
	t.Setenv("TYPE", "string")
	start(t, "run", file).want(exitFailure, "as a value of the key", "now of type string", `--drop-state "seen"`)
	t.Setenv("TYPE", "decimal")
	feed(t, `{"n":"2.0"}`+"\n"+`{"n":"8"}`, "produce", "-t", "orders").want(0)
	start(t, "run", file).await(`{"n":15}`).interrupt().wantLines(`{"n":7}`, `{"n":15}`)
}

func TestRedriveTakesTheLettersThatTheJobWrote(t *testing.T) { checkRedrive(t, stoppedSum(t)) }

func checkRedrive(t *testing.T, file string) {
	feed(t, "{\"n\":\"8\"}\n{\"n\":16}", "produce", "-t", "orders").want(0)
	start(t, "run", file).await(`{"n":23}`).interrupt().want(0, "bad=1")
	written, err := orders.Published("letters")
	testkit.Must(t, err)

	t.Setenv("TYPE", "bigint")
	t.Setenv("FILTER", `n > 0 and $meta.topic == "orders"`)
	letters := "\uFEFF" + string(written[0]) + "\r\n"
	feed(t, letters, "redrive", file, "-").want(0, "1 message sent again: 0 bad, 0 late").wantLines(`{"n":31}`)
	feed(t, letters, "redrive", file, "-").want(0, "1 message had already been sent").wantLines()
	feed(t, `{"n":1}`, "redrive", file, "-").want(exitFailure, "letter 1", "is not one that a job wrote: it has no stage")
	feed(t, `{"stage":"a","queue_id":"b/0"}`, "redrive", file, "-").want(exitFailure, "it has no offset")
	feed(t, "\n", "redrive", file, "-").want(exitFailure, "no letters")
}
