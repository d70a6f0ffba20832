package lab

import (
	"cmp"
	"errors"
	"fmt"
	"os"
	"sync"
	"testing"
)

// Shared holds clusters that the tests of one binary share, each started when first asked for:
//
//	var clusters lab.Shared
//
//	func TestMain(m *testing.M) { os.Exit(clusters.Run(m)) }
//
// Tests that share a cluster use topics and groups of their own. One that stops a broker uses [StartFor] instead.
type Shared struct {
	mu      sync.Mutex
	started map[string]outcome
}

type outcome struct {
	cluster *Cluster
	err     error
}

// Get returns the cluster with these options, and fails the test if it cannot be started.
func (s *Shared) Get(t testing.TB, options Options) *Cluster {
	t.Helper()
	options.Version = cmp.Or(options.Version, V5)
	key := fmt.Sprintf("%#v", options)
	s.mu.Lock()
	defer s.mu.Unlock()
	result, ok := s.started[key]
	if !ok {
		result.cluster, result.err = Start(t.Context(), options)
		if s.started == nil {
			s.started = map[string]outcome{}
		}
		s.started[key] = result
	}
	if result.err != nil {
		t.Fatal(result.err)
	}
	return result.cluster
}

// Run runs the tests, closes the clusters and returns the exit code.
func (s *Shared) Run(m *testing.M) int {
	code := m.Run()
	if err := s.Close(); err != nil {
		fmt.Fprintln(os.Stderr, err)
		return 1
	}
	return code
}

// Close closes every cluster started so far.
func (s *Shared) Close() (err error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, result := range s.started {
		if result.cluster != nil {
			err = errors.Join(err, result.cluster.Close())
		}
	}
	s.started = nil
	return err
}

// StartFor starts a cluster for one test, and closes it when the test ends.
func StartFor(t testing.TB, options Options) *Cluster {
	t.Helper()
	cluster, err := Start(t.Context(), options)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() {
		if err := cluster.Close(); err != nil {
			t.Error(err)
		}
	})
	return cluster
}
