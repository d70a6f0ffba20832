//go:build integration

package cli

import (
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/sluice/sluice/internal/testing/lab"
	"github.com/sluice/sluice/internal/testing/testkit"
)

func TestProduceAndTailOnRocketMQ(t *testing.T) {
	for name, options := range map[string]lab.Options{"5.5.0 with TLS": {ClientCertificates: true}, "4.9.7": {Version: lab.V4}} {
		t.Run(name, func(t *testing.T) {
			cluster := lab.StartFor(t, options)
			isolate(t, cluster.NameServer)
			var flags []string
			if cluster.Certificates != nil {
				flags = tlsFlags(t, cluster.Certificates)
			}
			sluice := func(stdin string, args ...string) *invocation { return feed(t, stdin, append(args, flags...)...) }

			sluice("a", "produce", "-t", "orders").want(exitFailure, "--create")
			sluice("", "produce", "-t", "orders", "--create", "--queues", "1").want(0, "Sent 0 messages")
			checkFormats(t, flags...)
			// RocketMQ's own tool is the witness of what was stored.
			if report, err := cluster.MQAdmin(t.Context(), "printMsg", "-t", "orders"); err != nil || !strings.Contains(report, "KEYS=k1 k2") || !strings.Contains(report, "region=a=b,c") {
				t.Errorf("got %v:\n%s", err, report)
			}

			lines := numbered(50_000)
			sluice(strings.Join(lines, "\r\n"), "produce", "-t", "many", "--create").want(0, "Sent 50,000 messages")
			if got := sluice("", "tail", "-t", "many", "--from", "earliest").want(0).lines(); !slices.Equal(slices.Sorted(slices.Values(got)), lines) {
				t.Errorf("got %d lines, which are not those sent", len(got))
			}
			middle := time.Now()
			follower := sluice("", "tail", "-t", "many", "-f", "--tags", "late").await("Waiting for new ones")
			sluice("x\ny\nz\n", "produce", "-t", "many", "--tag", "late", "--message-group", "g", "--property", "n=2").want(0)
			follower.await("z").interrupt().wantLines("x", "y", "z")
			sluice("", "tail", "-t", "many", "-n", "2").wantLines("y", "z")
			sluice("", "tail", "-t", "many", "--sql", "n > 1").wantLines("x", "y", "z")
			sluice("", "tail", "-t", "many", "--from", middle.Format(time.RFC3339Nano)).wantLines("x", "y", "z")
			if report, _ := cluster.MQAdmin(t.Context(), "topicStatus", "-t", "many"); !strings.Contains(report, "1250") {
				t.Errorf("want about 12,500 messages in each queue:\n%s", report)
			}
			wantNoOffsets(t, "many", "TOOLS_CONSUMER")
		})
	}
}

func wantNoOffsets(t *testing.T, topic, group string) {
	client, err := (&connection{topic: topic}).newClient()
	testkit.Must(t, err)
	defer client.Close()
	queues, err := client.Queues(t.Context(), topic)
	testkit.Must(t, err)
	for _, queue := range queues {
		if offset, found, err := client.GroupOffset(t.Context(), group, queue); err != nil || found {
			t.Errorf("%v: got offset %d and %v, want none", queue, offset, err)
		}
	}
}

func TestRedriveOnRocketMQ(t *testing.T) {
	isolate(t, lab.StartFor(t, lab.Options{}).NameServer)
	feed(t, "", "produce", "-t", "orders", "--create", "--queues", "1").want(0)
	checkRedrive(t, runSum(t))
}

func TestProduceAndTailThroughAProxyWithACL(t *testing.T) {
	cluster := lab.StartFor(t, lab.ManagedCloud())
	isolate(t, cluster.ProxyRemoting)
	testkit.Must(t, cluster.CreateTopic(t.Context(), "orders", 2))
	testkit.Must(t, cluster.CreateGroup(t.Context(), "mine"))

	logIn(t, cluster.User.AccessKey, "wrong")
	feed(t, "a", "produce", "-t", "orders").want(exitFailure, "secret key")
	logIn(t, cluster.User.AccessKey, cluster.User.SecretKey)
	start(t, "produce", "-t", "orders", "--sample", "2000").want(0, "Sent 2,000 messages")
	if got := tailAll(t, "--group", "mine", "-f", "-n", "2000").want(0).lines(); len(slices.Compact(slices.Sorted(slices.Values(got)))) != 2000 {
		t.Errorf("got %d lines, want 2,000 that differ", len(got))
	}
	wantNoOffsets(t, "orders", "mine")
}
