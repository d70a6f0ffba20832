//go:build integration

package main

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"github.com/sluice/sluice/internal/cli/orders"
	"github.com/sluice/sluice/internal/testing/lab"
	"github.com/sluice/sluice/internal/testing/testkit"
)

// lacks counts the lines of the first n orders that no process has printed.
func lacks(n int, processes ...*process) (missing int) {
	printed := map[string]bool{}
	for _, p := range processes {
		for line := range strings.Lines(p.stdout.String()) {
			printed[line] = true
		}
	}
	for i := range n {
		if o := orders.Nth(i); o.Cents >= 10000 && !printed[fmt.Sprintf(`{"id":%q,"text":"%s sold %s"}`+"\n", o.ID, o.Shop, o.SKU)] {
			missing++
		}
	}
	return missing
}

// Each restart comes straight after the kill, so it also shows that the guard lets it in.
func TestNotifyLosesNothingToAKill(t *testing.T) {
	t.Parallel()
	const n = 10_000
	text, err := os.ReadFile("../../examples/notify/notify.yaml")
	testkit.Must(t, err)
	files := map[string]string{
		"simple": string(text),
		"push":   strings.Replace(string(text), "  simple:", "  push:", 1),
		"pull":   strings.NewReplacer("  simple:", "  pull:", "endpoint:", "# endpoint:").Replace(string(text)),
	}
	for _, mode := range []lab.Proxy{lab.LocalProxy, lab.ClusterProxy}[:testkit.Size(1, 2)] {
		t.Run(string(mode), func(t *testing.T) {
			cluster := lab.StartFor(t, lab.Options{Proxy: mode})
			fill(t, cluster, cluster.Client(t), "orders", n)
			testkit.Together(t, files, func(t *testing.T, file string) {
				site := newSite(t, "ENDPOINT="+cluster.ProxyGRPC, "NAMESRV="+cluster.NameServer, "GROUP="+filepath.Base(t.Name()))
				testkit.Must(t, os.WriteFile(filepath.Join(site.folder, "notify.yaml"), []byte(file), 0o600))
				first := site.start("run", "notify.yaml")
				testkit.Await(t, "the first lines are out", func() bool { return first.stdout.Has("\n") || first.Ended() })
				first.Kill()
				if file != files["pull"] && lacks(n, first) == 0 {
					t.Fatal("the kill came too late")
				}
				second := site.start("run", "notify.yaml")
				testkit.Await(t, "every line is out", func() bool {
					return second.stderr.Has("msg=starting") && lacks(n, first, second) == 0 || second.Ended()
				})
				testkit.Must(t, second.Signal(syscall.SIGTERM))
				second.wantExit(t, 0)
			})
			if mode == lab.LocalProxy {
				runNotifyExample(t, cluster)
			}
		})
	}
}

func runNotifyExample(t *testing.T, cluster *lab.Cluster) {
	program := filepath.Join(t.TempDir(), "notify")
	testkit.Must(t, exec.CommandContext(t.Context(), "go", "build", "-o", program, "../../examples/notify").Run())
	var out testkit.Log
	example := exec.CommandContext(t.Context(), program, "-push")
	example.Env, example.Stdout = []string{"ENDPOINT=" + cluster.ProxyGRPC, "NAMESRV=" + cluster.NameServer}, &out
	testkit.Must(t, example.Start())
	testkit.Await(t, "the example prints", func() bool { return out.Has("(attempt 1)") })
	testkit.Must(t, example.Process.Signal(syscall.SIGTERM))
	testkit.Must(t, example.Wait())
}
