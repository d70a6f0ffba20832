package main

import (
	"os"
	"os/exec"
	"strings"
	"testing"

	"github.com/sluice/sluice/internal/testing/testkit"
)

func TestMain(m *testing.M) {
	if os.Getenv("AS_BINARY") != "" {
		main()
	}
	os.Exit(m.Run())
}

func TestTheOwnStepRuns(t *testing.T) {
	command := exec.CommandContext(t.Context(), os.Args[0], "try", "masked.yaml", "--input", "-")
	command.Env, command.Stdin = append(os.Environ(), "AS_BINARY=1"), strings.NewReader(`{"user":"王小明","cents":5,"status":"paid"}`)
	if out, err := command.Output(); err != nil || string(out) != `{"user":"王小*","cents":5}`+"\n" {
		t.Errorf("got %s and %v", out, err)
	}
}

func TestOnlyTheNamedDriverIsLinked(t *testing.T) {
	linked, err := exec.CommandContext(t.Context(), "go", "list", "-deps", ".").Output()
	testkit.Must(t, err)
	for driver, want := range map[string]bool{"pgx": true, "google.golang.org/grpc": false, "franz-go": false, "minio": false, "mysql": false, "parquet": false} {
		if strings.Contains(string(linked), driver) != want {
			t.Errorf("%s is linked: %v", driver, !want)
		}
	}
}
