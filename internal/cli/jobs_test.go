package cli

import (
	"io"
	"net/http"
	"os"
	"regexp"
	"strings"
	"testing"
	"time"

	"go.etcd.io/bbolt"

	"github.com/sluice/sluice/internal/testing/testkit"
	"github.com/sluice/sluice/rocketmq/rocketmqtest"
)

func writeJob(t *testing.T, path, name, rest string) string {
	return writeFile(t, path, "name: "+name+"\nsource: {pull: {nameservers: '${NAMESRV}', topic: orders, group: g"+strings.ToLower(path[len(path)-6:len(path)-5])+"}}\nsink: {stdout: {}}\n"+rest)
}

func fetch(t *testing.T, url string) (status int, body string) {
	t.Helper()
	reply, err := http.Get(url)
	testkit.Must(t, err)
	defer reply.Body.Close()
	data, err := io.ReadAll(reply.Body)
	testkit.Must(t, err)
	return reply.StatusCode, string(data)
}

func TestOneProcessRunsAFolderOfJobsAndOutlivesOneThatFails(t *testing.T) {
	embedded(t, rocketmqtest.Config{}, 1)
	testkit.Must(t, os.Mkdir("jobs", 0o700))
	writeJob(t, "jobs/a.yaml", "合计", "steps: {aggregate: {name: total, fields: {sum: sum(n)}}}\nreads: {token: sixteen-characters}")
	writeJob(t, "jobs/b.yaml", "shares", "steps: {map: {share: 10 / n}}")
	writeFile(t, "jobs/notes.txt", "not a job")
	run := start(t, "run", "jobs", "--listen", "127.0.0.1:0").await("url=")
	root := regexp.MustCompile(`url=(\S+)`).FindStringSubmatch(run.stderr.String())[1]
	feed(t, `{"n":2}`, "produce", "-t", "orders").want(0)
	run.await(`{"sum":2}`).await(`{"share":5`)
	if status, body := fetch(t, root+"readyz"); status != http.StatusOK {
		t.Errorf("it is not ready: %s", body)
	}

	feed(t, `{"n":0}`, "produce", "-t", "orders").want(0)
	run.await("the others go on")
	feed(t, `{"n":5}`, "produce", "-t", "orders").want(0)
	run.await(`{"sum":7}`)
	for path, want := range map[string]struct {
		status int
		part   string
	}{
		"":                    {200, "jobs.js"},
		"status":              {200, `{"jobs":[{"job":"shares","phase":"stopped","verdict":{"tone":"bad"`},
		"healthz":             {200, "ok"},
		"readyz":              {503, "shares: stopped"},
		"metrics":             {200, `sluice_ready{sluice_job="shares"} 0`},
		"jobs/合计/":            {200, "page.js"},
		"jobs/合计/status":      {200, `"read":3`},
		"jobs/shares/healthz": {503, "offset 1"},
		"jobs/other/":         {404, "no such job"},
	} {
		if status, body := fetch(t, root+path); status != want.status || !strings.Contains(body, want.part) {
			t.Errorf("/%s gives %d, %.300s", path, status, body)
		}
	}
	start(t, "get", "jobs/a.yaml", "total", "--url", root).wantLines(`{"sum":7}`)
	testkit.Await(t, "status gives both verdicts, the worst first", func() bool {
		return regexp.MustCompile(`shares +2 +The job has failed.*offset 1.*\n合计 .*Keeping up`).MatchString(start(t, "status", "jobs").want(0).stdout.String())
	})
	run.interrupt().want(exitFailure, "job shares: ")
}

func TestLintTakesAFolder(t *testing.T) {
	t.Chdir(t.TempDir())
	t.Setenv("NAMESRV", "127.0.0.1:9876")
	writeJob(t, "a.yaml", "a", "")
	writeJob(t, "b.yaml", "b", "sinc: 1")
	start(t, "lint", ".").want(exitUsage, "1 fault in 2 files")
}

func TestSeveralJobsStartOnlyIfAllAreSound(t *testing.T) {
	isolate(t, "127.0.0.1:1")
	a, b := writeJob(t, "a.yaml", "one", ""), writeJob(t, "b.yaml", "one", "")
	start(t, "run", a, b).want(exitUsage, "a.yaml and b.yaml are both called")
	start(t, "run", writeJob(t, a, "one", "stepz: 1"), writeJob(t, b, "two", "zonez: 1")).want(exitUsage, "a.yaml:4", "b.yaml:4")
	start(t, "run", a, b, "--drop-state", "x").want(exitUsage, "every job")
	start(t, "status", t.TempDir()).want(exitUsage, "no file that ends in .yaml")
}

func TestStatusSaysThatMessagesAreDiscardedAndWhyAJobFailed(t *testing.T) {
	embedded(t, rocketmqtest.Config{}, 1)
	feed(t, "not JSON", "produce", "-t", "orders").want(0)
	file := writeJob(t, "a.yaml", "a", "")
	start(t, "run", file).want(exitFailure)
	wantMatch(t, start(t, "status", file), `Verdict +The job has failed\. At .*offset 0: not valid JSON`)

	run := start(t, "run", writeJob(t, file, "a", "bad_records: {action: skip}")).await("being skipped")
	testkit.Await(t, "status has the page's verdict", func() bool {
		return start(t, "status", file).want(0).stdout.Has("Messages arrive, and 100% are being discarded.")
	})
	run.interrupt().want(0)
	wantMatch(t, start(t, "status", file), `Verdict +Not running\.\n`)
}

func TestStatusShowsNoVerdictThatIsOldOrAnotherJobs(t *testing.T) {
	embedded(t, rocketmqtest.Config{}, 1)
	const store = "checkpoint: {store: one.db}"
	a, b := writeJob(t, "a.yaml", "a", store), writeJob(t, "b.yaml", "b", store)
	run := start(t, "run", a).await("tasks=")
	wantMatch(t, start(t, "status", b), `Verdict +The job "a" has this store`)
	said, err := os.ReadFile("one.db.status")
	testkit.Must(t, err)
	run.interrupt().want(0)

	// A worker that is frozen keeps the store, and no longer touches its verdict.
	db, err := bbolt.Open("one.db", 0o600, nil)
	testkit.Must(t, err)
	defer db.Close()
	testkit.Must(t, os.Chtimes(writeFile(t, "one.db.status", string(said)), time.Time{}, time.Now().Add(-time.Minute)))
	wantMatch(t, start(t, "status", a), `Verdict +The process that has the store is not working`)
}
