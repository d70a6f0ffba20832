package pop_test

import (
	"fmt"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	v2 "github.com/apache/rocketmq-clients/golang/v5/protocol/v2"

	"github.com/sluice/sluice/internal/mq/pop"
	"github.com/sluice/sluice/internal/testing/testkit"
	"github.com/sluice/sluice/rocketmq"
	"github.com/sluice/sluice/source"
	"github.com/sluice/sluice/source/push"
	"github.com/sluice/sluice/source/simple"
)

func (j *job) startOn(p *proxy) worker { return j.start(pop.New(p.config, messages)) }

func (p *proxy) await(t *testing.T, prefix string, count int) {
	t.Helper()
	testkit.Await(t, fmt.Sprint("the proxy is told ", prefix, " ", count, " times"), func() bool { return len(p.told(prefix)) >= count })
}

func TestASinkOutagePausesReceivingAndFailsNothing(t *testing.T) {
	p, j := startProxy(t), newJob(t)
	p.config.Invisible = 9 * time.Second
	j.wire.Cut()
	p.add(numbers(0, 3000)...)
	w := j.startOn(p)
	testkit.Await(t, "the job is full and shows the outage", func() bool { return len(j.tried()) >= 500 && w.Health().Err != nil })
	p.await(t, "hide", 500) // The renewals come long after an unbounded job would have taken the rest.
	if acks, tried := len(p.told("ack")), len(j.tried()); acks > 0 || tried > 600 {
		t.Fatalf("%d were tried and %d acknowledged", tried, acks)
	}
	j.wire.Mend()
	p.await(t, "ack", 3000)
	testkit.Must(t, w.Stop())
	same(t, p.told("leave"), "leave")
	if w.Health().Failed != 0 || strings.Count(j.log.String(), "the guard cannot check") != 1 {
		t.Error("a message failed, or the guard did not say once that it is blind")
	}
}

func TestARefusedAcknowledgementIsReportedAndAnOutageRetried(t *testing.T) {
	p, j := startProxy(t), newJob(t)
	var busy atomic.Int64
	p.refuse = func(note string) v2.Code {
		if note == "ack expired" {
			return v2.Code_INVALID_RECEIPT_HANDLE
		}
		if note == "ack busy" && busy.Add(1) < 3 {
			return v2.Code_INTERNAL_SERVER_ERROR
		}
		return v2.Code_OK
	}
	p.add("busy", "expired", "fine")
	w := j.startOn(p)
	p.await(t, "ack", 5)
	testkit.Must(t, w.Stop())
	same(t, sorted(p.told("ack")), "ack busy", "ack busy", "ack busy", "ack expired", "ack fine")
	if w.Health().Failed != 1 || !j.log.Has("INVALID_RECEIPT_HANDLE") || !j.log.Has("id=expired") {
		t.Error("the refusal was not reported")
	}
}

func TestARenewedMessageIsAcknowledgedWithItsLatestHandle(t *testing.T) {
	p, j := startProxy(t), newJob(t)
	p.config.Invisible = 3 * time.Second
	release := make(chan struct{})
	j.step = func(message) error { <-release; return nil }
	p.add("slow")
	j.startOn(p)
	p.await(t, "hide slow+ 3s", 1)
	close(release)
	p.await(t, "ack", 1)
	same(t, p.told("ack"), "ack slow"+strings.Repeat("+", len(p.told("hide"))))
}

func TestTheResultIsDroppedOnceTheLeaseIsLost(t *testing.T) {
	p, j := startProxy(t), newJob(t)
	p.config.Invisible = 3 * time.Second
	p.refuse = func(note string) v2.Code {
		if strings.HasPrefix(note, "hide lost") {
			return v2.Code_INVALID_RECEIPT_HANDLE
		}
		return v2.Code_OK
	}
	release := make(chan struct{})
	j.step = func(message) error { <-release; return nil }
	p.add("lost", "kept")
	w := j.startOn(p)
	p.await(t, "hide kept+", 1)
	close(release)
	testkit.Must(t, w.Stop())
	same(t, j.out.Rows(), "kept")
	if len(p.told("ack lost")) > 0 || !j.log.Has("could not be extended") {
		t.Error("the loss was not handled")
	}
}

func TestAFailureReturnsAfterTheChosenBackoff(t *testing.T) {
	p, j := startProxy(t), newJob(t)
	j.step = func(message) error { return errOnPurpose }
	for attempt := range int32(3) {
		m := textMessage(fmt.Sprint(attempt + 1))
		m.SystemProperties.DeliveryAttempt = new(attempt + 1)
		p.queue <- m
	}
	damaged := textMessage("damaged")
	damaged.SystemProperties.BodyDigest = &v2.Digest{Type: v2.DigestType_MD5, Checksum: "00"}
	p.queue <- damaged
	j.start(simple.New(simple.Config{Endpoint: p.config.Endpoint, Topic: "texts", Group: "copy", Backoff: []time.Duration{time.Second, time.Minute}}, messages))
	p.await(t, "hide", 4)
	same(t, sorted(p.told("hide")), "hide 1 1s", "hide 2 1m0s", "hide 3 1m0s", "hide damaged 1s")
	same(t, sorted(j.tried()), "1#1", "2#2", "3#3")
}

func TestARowThatTheSinkRefusesFailsItsMessageAlone(t *testing.T) {
	p, j := startProxy(t), newJob(t)
	p.config.Backoff = []time.Duration{time.Minute}
	j.out.Constraint = func(text string) error {
		if text == "bad" {
			return errOnPurpose
		}
		return nil
	}
	p.add("a", "bad", "b")
	j.startOn(p)
	p.await(t, "hide", 1)
	p.await(t, "ack", 2)
	same(t, p.told("hide"), "hide bad 1m0s")
	same(t, sorted(p.told("ack")), "ack a", "ack b")
	same(t, sorted(j.out.Rows()), "a", "b")
}

func TestTheRateLimitAndTheConcurrencyHoldMessagesBackForOthers(t *testing.T) {
	for name, limit := range map[string]func(*pop.Config){
		"rate":        func(c *pop.Config) { c.Rate = 1.0 / 3600 },
		"concurrency": func(c *pop.Config) { c.Concurrency = 1 },
	} {
		t.Run(name, func(t *testing.T) {
			p, j := startProxy(t), newJob(t)
			limit(&p.config)
			release := make(chan struct{})
			j.step = func(message) error { <-release; return nil }
			p.add(numbers(0, 4)...)
			w := j.startOn(p)
			testkit.Await(t, "one has begun", func() bool { return len(j.tried()) > 0 && len(p.told("receive")) > 1 })
			w.Cancel()
			p.await(t, "hide", 3)
			close(release)
			testkit.Must(t, w.Wait())
			if len(j.tried()) != 1 || len(p.told("ack")) != 1 || slices.ContainsFunc(p.told("hide"), func(note string) bool { return !strings.HasSuffix(note, " 0s") }) {
				t.Errorf("it tried %v, and the proxy was told %v", j.tried(), p.told(""))
			}
		})
	}
}

func TestABrokenBatchKeepsItsGoodMessagesAndShrinksTheNext(t *testing.T) {
	p, j := startProxy(t), newJob(t)
	p.add("before", "", "after")
	j.startOn(p)
	j.awaitRows("before", "after")
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.batches[0] != 8 || p.batches[1] != 1 {
		t.Errorf("the batches were %v", p.batches)
	}
}

func TestOnlyTheFirstReceiveCanStopTheJob(t *testing.T) {
	p, j := startProxy(t), newJob(t)
	var code atomic.Int32
	p.refuse = func(string) v2.Code { return v2.Code(code.Load()) }
	code.Store(int32(v2.Code_FORBIDDEN))
	testkit.WantError(t, j.startOn(p).Wait(), "access key")

	code.Store(int32(v2.Code_MESSAGE_NOT_FOUND))
	w := j.startOn(p)
	p.await(t, "receive", 10)
	testkit.Must(t, w.Health().Err)
	code.Store(int32(v2.Code_FORBIDDEN))
	testkit.Await(t, "health shows it", func() bool { return w.Health().Err != nil })
	code.Store(int32(v2.Code_OK))
	p.add("again")
	j.awaitRows("again")
	testkit.Await(t, "health recovers", func() bool { return w.Health().Err == nil })
}

func TestBrokersWithTheirOwnProxiesComeAndGo(t *testing.T) {
	a, b, j := startProxy(t), startProxyOn(t, "localhost"), newJob(t)
	a.config.Endpoint, a.config.RouteRefresh = a.config.Endpoint+";"+strings.Replace(b.config.Endpoint, "127.0.0.1", "localhost", 1), 10*time.Millisecond
	a.config.Invisible = 10 * time.Second // an acknowledgement that loses its reply is retried for this long
	var ready atomic.Bool
	b.refuse = func(string) v2.Code {
		return map[bool]v2.Code{false: v2.Code_CONSUMER_GROUP_NOT_FOUND, true: v2.Code_OK}[ready.Load()]
	}
	a.add("from a")
	b.add("from b")
	w := j.startOn(a)
	j.awaitRows("from a")

	a.hosts.Store(&[]string{"127.0.0.1", "localhost"})
	testkit.Await(t, "the new broker's refusal shows", func() bool { return w.Health().Err != nil })
	ready.Store(true)
	j.awaitRows("from b")
	b.await(t, "ack", 1)

	b.stop()
	testkit.Await(t, "the outage shows", func() bool { return strings.Contains(fmt.Sprint(w.Health().Err), "proxy localhost") })
	a.hosts.Store(nil)
	testkit.Await(t, "the broker is forgotten", func() bool { return w.Health().Err == nil })
	testkit.Must(t, w.Stop())
}

func TestAFailingMessageGroupDoesNotHoldUpOtherQueues(t *testing.T) {
	p, j := startProxy(t), newJob(t)
	p.fifo, p.config.Backoff = true, []time.Duration{time.Hour}
	j.step = func(m message) error {
		if m.Group != "good" {
			return errOnPurpose
		}
		return nil
	}
	for _, group := range []string{"bad", "worse", "worst", "good"} {
		for _, n := range numbers(0, 8) {
			m := textMessage(group + n)
			m.SystemProperties.MessageGroup = &group
			p.queue <- m
		}
	}
	j.startOn(p)
	j.awaitRows("good00007")
}

func TestBadSettingsAreNamed(t *testing.T) {
	for want, from := range map[string]source.Source[message]{
		"delivery: at_least_once": push.New(push.Config{}, messages),
		"is not host:port":        push.New(push.Config{Endpoint: "http://localhost:8081"}, messages),
		"a consumer group":        push.New(push.Config{}, messages),
		"a secret key":            push.New(push.Config{Credentials: rocketmq.Credentials{AccessKey: "a"}}, messages),
		"does not parse":          push.New(push.Config{Filter: rocketmq.Filter{SQL: "a >"}}, messages),
		"concurrency is -1":       push.New(push.Config{Concurrency: -1}, messages),
		"batch size is 33":        simple.New(simple.Config{BatchSize: 33}, messages),
		"from 10s to 12h":         simple.New(simple.Config{Invisible: time.Second}, messages),
		"from 5s to 20s":          simple.New(simple.Config{LongPoll: time.Minute}, messages),
		"rate limit is -1":        simple.New(simple.Config{RateLimit: -1}, messages),
		"a backoff is -1s":        simple.New(simple.Config{Backoff: []time.Duration{-time.Second}}, messages),
	} {
		_, err := from.Describe()
		testkit.WantError(t, err, want)
	}
}
