package cli

import (
	"crypto/tls"
	"fmt"
	"io"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/sluice/sluice/internal/cli/orders"
	"github.com/sluice/sluice/internal/testing/lab"
	"github.com/sluice/sluice/internal/testing/testkit"
	"github.com/sluice/sluice/rocketmq/rocketmqtest"
)

func tailAll(t *testing.T, more ...string) *invocation {
	return start(t, append([]string{"tail", "-t", "orders", "--from", "earliest"}, more...)...)
}

func numbered(n int) (lines []string) {
	for i := range n {
		lines = append(lines, fmt.Sprintf("line %06d", i))
	}
	return lines
}

func TestProduceCleansUpLines(t *testing.T) {
	embedded(t, rocketmqtest.Config{}, 1)
	windows := writeFile(t, "windows", utf8Mark+"一\r\n\r\n \t\r\n two \r\nthree")
	feed(t, "\nfour\n", "produce", "-t", "orders", windows, "-", writeFile(t, "empty", ""), writeFile(t, "last", "five\n")).wantLines("Sent 5 messages to topic orders.")
	tailAll(t).wantLines("一", " two ", "three", "four", "five")
	start(t, "produce", "-t", "orders", writeFile(t, "wide", "\xff\xfea\x00")).want(exitFailure, "wide is UTF-16", "Sent 0 messages")
}

func TestProduceStopsAtALineThatIsTooLong(t *testing.T) {
	embedded(t, rocketmqtest.Config{}, 1)
	longest := strings.Repeat("x", maxLineBytes)
	feed(t, utf8Mark+longest+"\r\n", "produce", "-t", "orders").want(0, "Sent 1 message ")
	for _, extra := range []string{"x", longest} {
		feed(t, "a\n\n"+longest+extra+"\nb\n", "produce", "-t", "orders").want(exitFailure, "stdin:3: the line is longer than 4 MiB", "Sent 1 message ")
	}
	tailAll(t).wantLines(longest, "a", "a")
}

func TestProduceBatchesAndCountsUpToAFailure(t *testing.T) {
	cluster := embedded(t, rocketmqtest.Config{}, 1)
	var requests atomic.Int64
	cluster.Intercept(func(r rocketmqtest.Request) (fault rocketmqtest.Fault) {
		if r.Kind == rocketmqtest.Send && r.Queue == 0 && requests.Add(1) > 3 {
			fault = rocketmqtest.Fail(16, "no more")
		}
		return fault
	})
	lines := numbered(10_000)
	feed(t, strings.Join(lines, "\n")+"\n", "produce", "-t", "orders", "--keys", "k").want(exitFailure, "Sent 3,072 messages", "no more", "6,928 messages went unconfirmed")
	tailAll(t).wantLines(lines[:3072]...)
}

func TestProduceSendsASlowPipeAtOnceAndCanBeInterrupted(t *testing.T) {
	embedded(t, rocketmqtest.Config{}, 1)
	stdin, typing := io.Pipe()
	defer typing.Close()
	produce := startOn(t, stdin, nil, nil, "produce", "-t", "orders")
	fmt.Fprint(typing, "a\nunfinished")
	tailAll(t, "-f", "-n", "1").wantLines("a")
	produce.interrupt().want(exitFailure, "Sent 1 message ", "interrupted")
}

func TestProduceCreatesATopicOnlyWhenAsked(t *testing.T) {
	embedded(t, rocketmqtest.Config{Brokers: 2}, 1)
	feed(t, "a", "produce", "-t", "new").want(exitFailure, "add --create", "Sent 0 messages")
	feed(t, strings.Repeat("a\n", 12), "produce", "-t", "new", "--create", "--queues", "3").wantLines("Sent 12 messages to topic new.")
	queues := map[string]int{}
	for _, e := range decodeLines[envelope](start(t, "tail", "-t", "new", "-n", "12", "--json")) {
		queues[fmt.Sprint(e.Meta.Broker, e.Meta.Queue)]++
	}
	if len(queues) != 6 {
		t.Errorf("got %v, want six queues", queues)
	}
	start(t, "produce", "-t", "new", "--create", "--queues", "5").want(0, "already has 3 queues on broker-a")
}

func TestSamplesFillThePastMinuteAndThenKeepToThePresent(t *testing.T) {
	embedded(t, rocketmqtest.Config{}, 1)
	before := time.Now().UnixMilli()
	for range 2 {
		start(t, "produce", "-t", "orders", "--sample", "5000").want(0, "Sent 5,000 messages")
	}
	after, got := time.Now().UnixMilli(), decodeLines[orders.Order](tailAll(t))
	if first := got[0].TS + sampleSpan.Milliseconds(); len(got) != 10_000 || first < before || first > after+12 || got[4999].TS < before || got[9999].TS > after {
		t.Fatalf("got %d orders from %d to %d, sent from %d to %d", len(got), got[0].TS, got[len(got)-1].TS, before, after)
	}
	for i, order := range got {
		if order.ID != orders.Nth(i).ID || order.TS < got[max(i-1, 0)].TS {
			t.Fatalf("order %d is %+v, after %+v", i, order, got[max(i-1, 0)])
		}
	}
	if last := decodeLines[orders.Order](start(t, "tail", "-t", "orders", "--tags", "cancelled", "-n", "1")); last[0].Status != "cancelled" {
		t.Errorf("got %+v", last)
	}
}

// tlsFlags writes the files that the flags name.
func tlsFlags(t *testing.T, c *lab.Certificates) []string {
	return []string{
		"--tls-ca", writeFile(t, "ca.pem", string(c.Authority)),
		"--tls-cert", writeFile(t, "cert.pem", string(c.Client.Certificate)), "--tls-key", writeFile(t, "key.pem", string(c.Client.Key)),
	}
}

func TestCredentialsAndTLS(t *testing.T) {
	certificates, err := lab.NewCertificates()
	testkit.Must(t, err)
	server := certificates.ServerTLS()
	server.ClientAuth = tls.RequireAnyClientCert
	embedded(t, rocketmqtest.Config{TLS: server, Users: map[string]string{"alice": "s3cret"}}, 1)
	secured := tlsFlags(t, certificates)
	produce := append([]string{"produce", "-t", "orders"}, secured...)

	feed(t, "a", produce...).want(exitFailure, "access key")
	logIn(t, "alice", "s3cret")
	feed(t, "b", produce...).want(0)
	tailAll(t, secured...).wantLines("b")
	tailAll(t, "--tls").want(exitFailure, "certificate")
	tailAll(t, append(secured, "--tls-server-name", "other")...).want(exitFailure, "not other")
}

func TestNoServerSuggestsDev(t *testing.T) {
	embedded(t, rocketmqtest.Config{}, 1).StopNameServer(0)
	feed(t, "a", "produce", "-t", "orders").want(exitFailure, "sluice dev", "Sent 0 messages")
	tailAll(t, "-f").want(exitFailure, "sluice dev")
}

func TestProduceFailsForMessagesThatTheMasterDoesNotConfirm(t *testing.T) {
	cluster := embedded(t, rocketmqtest.Config{}, 1)
	cluster.Intercept(func(r rocketmqtest.Request) (fault rocketmqtest.Fault) {
		if r.Kind == rocketmqtest.Send && r.Queue == 0 {
			fault = rocketmqtest.FailAfter(11, "")
		}
		return fault
	})
	feed(t, "a\n", "produce", "-t", "orders").want(exitFailure, "Sent 0 messages", "check that its slaves are running", "1 message went unconfirmed")
	tailAll(t).wantLines("a")
}
