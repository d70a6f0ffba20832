package lab

import (
	"cmp"
	"fmt"
	"os"
	"sync"
	"testing"
	"time"

	"github.com/sluice/sluice/internal/testing/testkit"
	"github.com/sluice/sluice/rocketmq"
)

// A share is a cluster that the first test to ask for it starts.
type share struct {
	start   sync.Once
	cluster *Cluster
	err     error
}

var (
	sharesMu sync.Mutex
	shares   = map[string]*share{}
)

// Shared returns the cluster with these options that the tests of one binary share, whose TestMain must call [Run].
// They use topics and groups of their own. A test that stops a broker uses [StartFor] instead.
func Shared(t testing.TB, options Options) *Cluster {
	t.Helper()
	options.Version = cmp.Or(options.Version, V5)
	key := fmt.Sprintf("%#v", options)
	sharesMu.Lock()
	s := cmp.Or(shares[key], new(share))
	shares[key] = s
	sharesMu.Unlock()
	s.start.Do(func() { s.cluster, s.err = Start(t.Context(), options) })
	testkit.Must(t, s.err)
	return s.cluster
}

// Run runs the tests, closes the shared clusters and returns the exit code.
func Run(m *testing.M) int {
	code := m.Run()
	for _, s := range shares {
		if s.cluster == nil {
			continue
		}
		if err := s.cluster.Close(); err != nil {
			fmt.Fprintln(os.Stderr, err)
			code = 1
		}
	}
	return code
}

// StartFor starts a cluster for one test, and closes it when the test ends.
func StartFor(t testing.TB, options Options) *Cluster {
	t.Helper()
	cluster, err := Start(t.Context(), options)
	testkit.Must(t, err)
	t.Cleanup(func() { testkit.Must(t, cluster.Close()) })
	return cluster
}

// Config is for a client that has every right, and the patience for a busy machine.
func (c *Cluster) Config() rocketmq.Config {
	return rocketmq.Config{NameServers: []string{c.NameServer}, Credentials: c.Admin, Timeout: time.Minute}
}

// Client returns a client with [Cluster.Config], which is closed when the test ends.
func (c *Cluster) Client(t testing.TB) *rocketmq.Client {
	return testkit.Open(t, rocketmq.NewClient, c.Config())
}
