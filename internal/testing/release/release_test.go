//go:build integration

package release

import (
	"debug/elf"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"testing"

	"github.com/sluice/sluice/internal/cli/orders"
	"github.com/sluice/sluice/internal/testing/lab"
	"github.com/sluice/sluice/internal/testing/testkit"
	"github.com/sluice/sluice/rocketmq"
)

const (
	tag        = "v0.0.1"
	someOrders = 50_000
)

// A shell is a folder and an environment to run commands in.
type shell struct {
	t      *testing.T
	folder string
	env    []string
}

// elsewhere returns a shell in an empty folder.
func (s shell) elsewhere(t *testing.T, env ...string) shell {
	return shell{t, t.TempDir(), slices.Concat(s.env, env)}
}

func (s shell) path(name string) string { return filepath.Join(s.folder, name) }

func (s shell) run(program string, args ...string) string {
	s.t.Helper()
	var stderr strings.Builder
	command := exec.CommandContext(s.t.Context(), program, args...)
	command.Dir, command.Env, command.Stderr = s.folder, s.env, &stderr
	stdout, err := command.Output()
	if err != nil {
		s.t.Fatalf("%s: %v\n%s%s", command, err, stdout, &stderr)
	}
	return strings.TrimSpace(string(stdout))
}

func (s shell) wantTotals() {
	s.t.Helper()
	if got, err := orders.Found(s.path("out")); err != nil || got != orders.Expected(someOrders) {
		s.t.Errorf("got %v and %v, want %v", got, err, orders.Expected(someOrders))
	}
}

func (s shell) wantTagged(binary string) {
	s.t.Helper()
	if got := s.run(binary, "version", "--json"); !strings.Contains(got, `"version":"`+tag+`"`) {
		s.t.Errorf("got %s, want version %s", got, tag)
	}
}

// publish commits the checkout as it stands to a new repository, and returns its URL and a shell
// in which Go fetches the module from there and all others from the developer's cache.
func publish(t *testing.T) (_ shell, url string) {
	checkout, err := filepath.Abs("../../..")
	testkit.Must(t, err)
	s := shell{t, t.TempDir(), os.Environ()}
	url = "file://" + s.folder
	// CI's settings for the compiler let these builds use what it has compiled already.
	compiler := slices.DeleteFunc(strings.Fields(os.Getenv("GOFLAGS")), func(flag string) bool {
		return !strings.HasPrefix(flag, "-gcflags=") && !strings.HasPrefix(flag, "-toolexec=")
	})
	s.env = append(s.env,
		"GIT_CONFIG_GLOBAL="+os.DevNull, "GIT_CONFIG_COUNT=1", "GIT_CONFIG_KEY_0=url."+url+".insteadOf", "GIT_CONFIG_VALUE_0=https://"+module,
		"GOPROXY=file://"+s.run("go", "env", "GOMODCACHE")+"/cache/download", "GOPRIVATE="+module, "GONOPROXY="+module, "GOSUMDB=off",
		// A cache of its own keeps the made-up version out of the developer's. With the flags of make dist, all three share one compilation.
		"GOMODCACHE="+t.TempDir(), "GOFLAGS=-modcacherw -trimpath "+strings.Join(compiler, " "), "CGO_ENABLED=0", "GOWORK=off",
		"MAKEFLAGS=", "ROCKETMQ_ACCESS_KEY=", "ROCKETMQ_SECRET_KEY=",
	)
	s.run("git", "init")
	s.run("git", "--work-tree", checkout, "add", "--all")
	s.run("git", "-c", "user.name=test", "-c", "user.email=test@localhost", "commit", "--message", "Release")
	s.run("git", "tag", tag)
	return s, url
}

func startWithOrders(t *testing.T) *lab.Cluster {
	cluster := lab.StartFor(t, lab.Options{})
	testkit.Must(t, cluster.CreateTopic(t.Context(), "orders", 4))
	client := cluster.Client(t)
	testkit.Must(t, orders.Send(t.Context(), client, "orders", someOrders))
	testkit.Must(t, client.AwaitIndex(t.Context(), rocketmq.Queue{Topic: "orders", Broker: "broker-a"}))
	return cluster
}

func TestEachWayToGetSluiceRunsTheMainJob(t *testing.T) {
	user, url := publish(t)
	user.env = append(user.env, "NAMESRV="+startWithOrders(t).NameServer)
	clone := user.elsewhere(t)
	clone.run("git", "clone", url, ".")

	t.Run("an archive", func(t *testing.T) {
		shell{t, clone.folder, user.env}.run("make", "dist", "TARGETS="+runtime.GOOS+"/"+runtime.GOARCH)
		s, name := user.elsewhere(t, "GROUP=archive"), strings.Join([]string{"sluice", tag, runtime.GOOS, runtime.GOARCH}, "_")
		s.run("cp", clone.path("dist/SHA256SUMS"), clone.path("dist/"+name+".tar.gz"), clone.path("examples/totals/totals.yaml"), ".")
		s.run("sha256sum", "--check", "SHA256SUMS")
		s.run("tar", "-xzf", name+".tar.gz")
		s.run("grep", "-q", "go.etcd.io/bbolt: LICENSE", name+"/THIRD_PARTY_LICENSES")
		binary := s.path(name + "/sluice")
		wantStatic(t, binary)
		s.wantTagged(binary)
		s.run(binary, "run", "totals.yaml")
		s.wantTotals()
	})
	t.Run("go install", func(t *testing.T) {
		bin := t.TempDir()
		s := user.elsewhere(t, "GROUP=installed", "GOBIN="+bin)
		if testing.Short() {
			// Go takes minutes to compile every package again under its version. A dry run still fetches the module,
			// refuses a replace directive, and finds each package and embedded file.
			s.run("go", "install", "-n", module+"/cmd/sluice@latest")
			return
		}
		s.run("go", "install", module+"/cmd/sluice@latest")
		s.run("cp", clone.path("examples/totals/totals.yaml"), ".")
		s.wantTagged(filepath.Join(bin, "sluice"))
		s.run(filepath.Join(bin, "sluice"), "run", "totals.yaml")
		s.wantTotals()
	})
	t.Run("a new module", func(t *testing.T) {
		s := user.elsewhere(t)
		s.run("cp", clone.path("examples/totals/main.go"), ".")
		s.run("go", "mod", "init", "example.com/totals")
		s.run("go", "get", ".")
		if got := s.run("go", "list", "-m", module); got != module+" "+tag {
			t.Errorf("the module requires %s, want %s", got, tag)
		}
		s.run("go", "run", ".")
		s.wantTotals()
	})
}

func wantStatic(t *testing.T, path string) {
	binary, err := elf.Open(path)
	testkit.Must(t, err)
	defer binary.Close()
	if slices.ContainsFunc(binary.Progs, func(p *elf.Prog) bool { return p.Type == elf.PT_INTERP }) {
		t.Error("the binary needs a dynamic linker")
	}
}
