package jobfiles

import (
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/sluice/sluice/internal/testing/testkit"
	"github.com/sluice/sluice/pipelines/job/cli"
	"github.com/sluice/sluice/pipelines/job/connectors"
)

// The test binary stands in for sluice when this variable is set.
const actAsSluice = "SLUICE_TEST_MAIN"

func TestMain(m *testing.M) {
	if os.Getenv(actAsSluice) != "" {
		cli.Main(connectors.All()...)
	}
	m.Run()
}

// sluice gives a command in an empty folder. It inherits no variables, since the job files would read them.
func sluice(t *testing.T, args ...string) *exec.Cmd {
	self, err := os.Executable()
	testkit.Must(t, err)
	command := exec.CommandContext(t.Context(), self, args...)
	command.Dir, command.Env = t.TempDir(), []string{actAsSluice + "=1", "GORACE=atexit_sleep_ms=0"}
	log := &testkit.Log{}
	command.Stderr = log
	t.Cleanup(func() {
		if t.Failed() {
			t.Logf("sluice %s:\n%s", args[0], log)
		}
	})
	return command
}

// example gives the full path of a file below examples.
func example(t *testing.T, name string) string {
	path, err := filepath.Abs(filepath.Join("../..", name))
	testkit.Must(t, err)
	return path
}

func read(t *testing.T, name string) string {
	text, err := os.ReadFile(example(t, name))
	testkit.Must(t, err)
	return string(text)
}

func lines(text string) []string { return strings.Split(strings.TrimSuffix(text, "\n"), "\n") }
