package cli

import (
	"context"
	"encoding/json"
	"io"
	"os"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/sluice/sluice/internal/testing/testkit"
	"github.com/sluice/sluice/pipelines/job/connectors"
	"github.com/sluice/sluice/rocketmq/rocketmqtest"
)

// An invocation is one command line, running in the background.
type invocation struct {
	t              *testing.T
	run            *testkit.Run
	stdout, stderr testkit.Log
	code           int
}

// startOn gives the command other streams than the invocation's logs, where they are not nil.
func startOn(t *testing.T, stdin io.Reader, stdout, stderr io.Writer, args ...string) *invocation {
	i := &invocation{t: t}
	if stdout == nil {
		stdout = &i.stdout
	}
	if stderr == nil {
		stderr = &i.stderr
	}
	i.run = testkit.Start(t, func(ctx context.Context) error {
		i.code = execute(ctx, args, stdin, stdout, stderr, connectors.All()...)
		return nil
	})
	return i
}

func start(t *testing.T, args ...string) *invocation { return feed(t, "", args...) }

func feed(t *testing.T, stdin string, args ...string) *invocation {
	return startOn(t, strings.NewReader(stdin), nil, nil, args...)
}

// want waits for the exit code, and for each part on stdout or stderr.
func (i *invocation) want(code int, parts ...string) *invocation {
	i.t.Helper()
	testkit.Await(i.t, "the command ends", i.run.Ended)
	output := i.stdout.String() + i.stderr.String()
	if i.code != code {
		i.t.Fatalf("got exit code %d, want %d:\n%.2000s", i.code, code, output)
	}
	for _, part := range parts {
		if !strings.Contains(output, part) {
			i.t.Errorf("the output lacks %q:\n%.2000s", part, output)
		}
	}
	return i
}

func (i *invocation) await(part string) *invocation {
	i.t.Helper()
	has := func() bool { return i.stdout.Has(part) || i.stderr.Has(part) }
	testkit.Await(i.t, "the output has "+part, func() bool { return i.run.Ended() || has() })
	if !has() {
		i.t.Fatalf("the command ended without %q:\n%s", part, &i.stderr)
	}
	return i
}

func (i *invocation) interrupt() *invocation {
	i.run.Cancel()
	return i
}

func (i *invocation) lines() []string {
	return strings.FieldsFunc(i.stdout.String(), func(r rune) bool { return r == '\n' })
}

func (i *invocation) wantLines(want ...string) {
	i.t.Helper()
	if got := i.want(0).lines(); !slices.Equal(got, want) {
		i.t.Errorf("got %d lines %.30q, want %d lines %.30q", len(got), got[:min(len(got), 20)], len(want), want[:min(len(want), 20)])
	}
}

func decodeLines[T any](i *invocation) (values []T) {
	i.t.Helper()
	for _, line := range i.want(0).lines() {
		var value T
		testkit.Must(i.t, json.Unmarshal([]byte(line), &value))
		values = append(values, value)
	}
	return values
}

// isolate gives a test its own folder, and none of the developer's settings.
func isolate(t *testing.T, nameServers string) {
	t.Chdir(t.TempDir())
	t.Setenv("NAMESRV", nameServers)
	t.Setenv("TERM", "xterm")
	logIn(t, "", "")
}

func logIn(t *testing.T, accessKey, secretKey string) {
	t.Setenv("ROCKETMQ_ACCESS_KEY", accessKey)
	t.Setenv("ROCKETMQ_SECRET_KEY", secretKey)
}

// embedded starts a cluster with the topic orders, and points NAMESRV at it.
func embedded(t *testing.T, config rocketmqtest.Config, queues int) *rocketmqtest.Cluster {
	cluster := testkit.Open(t, rocketmqtest.Start, config)
	cluster.CreateTopic("orders", queues)
	isolate(t, cluster.NameServers()[0])
	return cluster
}

// startDev also points NAMESRV at the broker, and returns its port.
func startDev(t *testing.T, args ...string) (_ *invocation, port string) {
	dev := start(t, append([]string{"dev"}, args...)...).await("sluice run")
	address := regexp.MustCompile(`127\.0\.0\.1:(\d+)`).FindStringSubmatch(dev.stdout.String())
	t.Setenv("NAMESRV", address[0])
	return dev, address[1]
}

func writeFile(t *testing.T, name, content string) string {
	testkit.Must(t, os.WriteFile(name, []byte(content), 0o600))
	return name
}

func boundedTotals(t *testing.T) string { return writeFile(t, "totals.yaml", string(demoJob)) }

func endlessTotals(t *testing.T) string {
	return writeFile(t, "totals.yaml", strings.Replace(string(demoJob), "stop: latest", "", 1))
}

// copyJob prints each message of the topic orders. More holds further keys of its source.
func copyJob(t *testing.T, more string) string {
	return writeFile(t, "copy.yaml", `name: copy
source:
  pull: {nameservers: "${NAMESRV}", topic: orders, group: copy, `+more+`}
checkpoint: {interval: 50ms}
bad_records: {action: skip}
sink:
  stdout: {}
`)
}
