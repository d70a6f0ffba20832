//go:build unix

package main

import (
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
	blocks := testkit.Snippets(t, "README.md", "sh")
	before, _, runs := strings.Cut(blocks[1], "sluice run job.yaml")
	if !strings.HasSuffix(blocks[0], "sluice dev\n") || !runs {
		t.Fatalf("the README no longer begins with dev and ends with run: %q", blocks)
	}
	s := newcomer(t)
	if rows := s.shell(before); !strings.Contains(rows, `"window_end"`) {
		t.Errorf("try printed %q", rows)
	}
	job := s.start("run", "job.yaml")
	testkit.Await(t, "run prints a row", func() bool { return job.stdout.Has(`"window_end"`) })
	testkit.Must(t, job.Signal(os.Interrupt))
	job.wantExit(t, 0, "stopped")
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
				if !strings.Contains("\n"+text, "\n"+key+":") {
					text += lines
				}
			}
			text = strings.NewReplacer("127.0.0.1:6379", redis.Addr(), "${REDIS_URL}", "redis://"+redis.Addr()).Replace(text)
			text = variable.ReplaceAllString(text, "$${$1:-set-by-this-test}")
			testkit.Must(t, os.WriteFile(filepath.Join(s.folder, "shown.yaml"), []byte(text), 0o600))
			script := "sluice try shown.yaml --input sample.jsonl"
			switch {
			case strings.Contains(text, "version: rev"):
				script = "sluice try shown.yaml --input " + filepath.Join(testkit.Root(t), "examples/revenue/sample.jsonl")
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

func TestTheReferenceIsUpToDate(t *testing.T) {
	p := newSite(t).start("schema", "--markdown")
	p.wantExit(t, 0)
	if page, err := os.ReadFile("../../docs/job-reference.md"); err != nil || string(page) != p.stdout.String() {
		t.Errorf("run: go run ./cmd/sluice schema --markdown > docs/job-reference.md (%v)", err)
	}
}
