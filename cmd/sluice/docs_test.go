//go:build unix

package main

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/alicebob/miniredis/v2"

	"github.com/sluice/sluice/internal/testing/testkit"
)

func withSluiceOnThePath(t *testing.T, env ...string) *site {
	self, err := os.Executable()
	testkit.Must(t, err)
	bin := t.TempDir()
	testkit.Must(t, os.Symlink(self, filepath.Join(bin, "sluice")))
	return newSite(t, append(env, "PATH="+bin+":"+os.Getenv("PATH"))...)
}

// newcomer has sluice dev running.
func newcomer(t *testing.T) *site {
	s := withSluiceOnThePath(t)
	s.startDev("0")
	return s
}

func (s *site) shell(script string) string {
	s.t.Helper()
	var stdout, stderr strings.Builder
	command := exec.CommandContext(s.t.Context(), "sh", "-ec", script)
	command.Dir, command.Stdout, command.Stderr = s.folder, &stdout, &stderr
	command.Env = slices.Concat(os.Environ(), []string{actAsSluice + "=1", "GORACE=atexit_sleep_ms=0"}, s.env)
	if err := command.Run(); err != nil {
		s.t.Fatalf("%s\n%v\n%s", script, err, &stderr)
	}
	return stdout.String()
}

func TestTheReadmeLeadsToAFirstResult(t *testing.T) {
	t.Parallel()
	before, _, runs := strings.Cut(testkit.Snippets(t, "README.md", "sh")[0], "sluice run totals.yaml")
	if !runs {
		t.Fatal("the README no longer runs its job")
	}
	s := newcomer(t)
	testkit.Must(t, os.WriteFile(filepath.Join(s.folder, "totals.yaml"), []byte(testkit.Snippets(t, "README.md", "yaml")[0]), 0o600))
	s.shell(before)
	job := s.start("run", "totals.yaml")
	testkit.Await(t, "run prints a row", func() bool { return job.stdout.Has(`"window_end"`) })
	testkit.Must(t, job.Signal(os.Interrupt))
	job.wantExit(t, 0, "stopped")
}

// followTutorial runs its blocks in one shell, and waits between them for what its text promises.
func followTutorial(t *testing.T, s *site, redis string) {
	script := `trap 'kill $(jobs -p) 2>/dev/null; wait' EXIT
await() { for _ in $(seq 600); do eval "$1" && return; sleep 0.1; done; echo "never: $1" >&2; tail ./*.log changes.jsonl >&2; exit 1; }
has() { grep -qs "\"after\":{\"city\":\"Hangzhou\",\"revenue\":$1}" changes.jsonl; }
`
	blocks := testkit.Snippets(t, "docs/tutorial.md", "sh")
	for i, until := range []string{"true", "has 19.90 && grep -q Shanghai changes.jsonl", `has 25.40 && grep -q "\"after\":null" changes.jsonl`, `has 26.00 && sluice status revenue.yaml | grep -q "^Workers.*,.*,"`, "true"} {
		script += strings.NewReplacer("127.0.0.1:6379", redis, ":9464", ":0").Replace(blocks[i]) + "await '" + until + "'\n"
	}
	testkit.Must(t, os.WriteFile(filepath.Join(s.folder, "tutorial.sh"), []byte(script), 0o600))
	if out := s.shell("bash -e tutorial.sh"); !strings.Contains(out, "119.90") || !strings.Contains(out, "(shuffle)") {
		t.Errorf("got %s", out)
	}
}

func TestTheTutorialLeadsToThreeWorkers(t *testing.T) {
	t.Parallel()
	followTutorial(t, newcomer(t), miniredis.RunT(t).Addr())
}

func TestTheManualsCommandsRunInOrder(t *testing.T) {
	t.Parallel()
	out := newcomer(t).shell(strings.Join(testkit.Snippets(t, "docs/commands.md", "sh"), ""))
	for _, part := range []string{`{"text":"urgent"}`, `{"shop":"shop-`, `{"city":`} {
		if !strings.Contains(out, part) {
			t.Errorf("the output lacks %s", part)
		}
	}
}

func TestTheExamplesCommandsRun(t *testing.T) {
	t.Parallel()
	s := withSluiceOnThePath(t)
	s.folder = testkit.Root(t)
	out := s.shell(strings.Join(testkit.Snippets(t, "examples/README.md", "sh"), ""))
	if !strings.Contains(out, `"price"`) || !strings.Contains(out, `"paid":false`) {
		t.Errorf("got %s", out)
	}
}

// A page may show only some top-level keys.
var missingKeys = map[string]string{
	"name":   "name: shown\n",
	"source": "source: {pull: {nameservers: '127.0.0.1:1', topic: orders, group: shown, event_time: {field: ts}}}\n",
	"sink":   "sink: {stdout: {}}\n",
}

var variable = regexp.MustCompile(`\$\{(\w+)\}`)

func TestTheManualsJobFilesRunOnASample(t *testing.T) {
	t.Parallel()
	s, redis := newcomer(t), miniredis.RunT(t)
	s.shell("sluice produce --topic orders --sample 50; sluice tail --topic orders -n 50 --json > sample.jsonl")
	for _, page := range testkit.Pages(t) {
		for _, text := range testkit.Snippets(t, page, "yaml") {
			for key, lines := range missingKeys {
				if !regexp.MustCompile(`(?m)^` + key + `s?:`).MatchString(text) {
					text += lines
				}
			}
			text = strings.NewReplacer("127.0.0.1:6379", redis.Addr(), "${REDIS_URL}", "redis://"+redis.Addr()).Replace(text)
			text = variable.ReplaceAllString(text, "$${$1:-set-by-this-test}")
			testkit.Must(t, os.WriteFile(filepath.Join(s.folder, "shown.yaml"), []byte(text), 0o600))
			script := "sluice try shown.yaml --input sample.jsonl"
			switch {
			case strings.HasSuffix(page, "lookups.md"): // try would ask its servers
				script = "sluice lint shown.yaml 2>&1"
			case strings.Contains(text, "version: rev"):
				script = "sluice try shown.yaml --input " + filepath.Join(testkit.Root(t), "examples/revenue/sample.jsonl")
			case strings.Contains(text, "shop.items"):
				script = "sluice explain shown.yaml"
			case strings.Contains(text, "format: canal"):
				script = "sluice try shown.yaml --input " + filepath.Join(testkit.Root(t), "examples/canal/sample.jsonl")
			case strings.Contains(text, "broadcast:"):
				script = `echo '{"currency":"CNY","cents":0}' > other.jsonl; ` + script + " --input limit=other.jsonl"
			case strings.Contains(text, "join:"):
				script = `echo '{"order_id":"x","ts":1700000000000}' > other.jsonl; ` + script + " --input payment=other.jsonl"
			case strings.Contains(text, "op: type"):
				script = `echo '{"type":"DELETE","id":"1","ts":1700000000000}' | sluice try shown.yaml --input -`
			case strings.HasSuffix(page, "file-source.md"): // its sample would be CSV
				script = "sluice lint shown.yaml 2>&1"
			}
			if s.shell("# "+page+"\n"+script) == "" {
				t.Errorf("%s: no row comes of\n%s", page, text)
			}
		}
	}
}

func TestTheReferencesAreUpToDate(t *testing.T) {
	for flag, path := range map[string]string{"--markdown": "docs/job-reference.md", "--functions": "docs/sql-functions.md"} {
		p := newSite(t).start("schema", flag)
		p.wantExit(t, 0)
		if page, err := os.ReadFile("../../" + path); err != nil || string(page) != p.stdout.String() {
			t.Errorf("run: go run ./cmd/sluice schema %s > %s (%v)", flag, path, err)
		}
	}
}

// Each query of the guide reads the guide's first source, and may also join with its table of shops.
func TestTheGuidesQueriesRunOnASample(t *testing.T) {
	t.Parallel()
	s, jobs := newcomer(t), testkit.Snippets(t, "docs/sql.md", "yaml")
	s.shell(`sluice produce --topic orders --sample 1000; sluice tail --topic orders -n 1000 --json > sample.jsonl
		sluice query --json "SELECT shop, MAX(city) AS region FROM orders GROUP BY shop" > shops.jsonl`)
	head, _, _ := strings.Cut(jobs[0], "query:")
	for _, query := range testkit.Snippets(t, "docs/sql.md", "sql") {
		text, inputs := head, "--input sample.jsonl"
		if strings.Contains(query, " shops ") {
			text, inputs = text+"  shops: {file: {path: shops.jsonl, key: shop, columns: {shop: string, region: string}}}\n", inputs+" --input shops=shops.jsonl"
		}
		for format, path := range map[string]string{"jsonl": "stream.yaml", "debezium": "table.yaml"} {
			testkit.Must(t, os.WriteFile(filepath.Join(s.folder, path), fmt.Appendf(nil, "%squery: %q\nsink: {stdout: {format: %s}}\n", text, query, format), 0o600))
		}
		path := "stream.yaml"
		if strings.HasPrefix(query, "-- A table") {
			path = "table.yaml"
		}
		if s.shell("sluice try "+path+" "+inputs) == "" {
			t.Errorf("no row comes of\n%s", query)
		}
	}
}
