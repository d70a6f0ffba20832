package pop_test

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/sluice/sluice/codec"
	"github.com/sluice/sluice/internal/testing/lab"
	"github.com/sluice/sluice/internal/testing/proxies"
	"github.com/sluice/sluice/internal/testing/testkit"
	"github.com/sluice/sluice/rocketmq"
	"github.com/sluice/sluice/source/push"
	"github.com/sluice/sluice/source/simple"
)

// services run on the embedded proxy here, and on Apache RocketMQ under the build tag integration.
var services = map[string]func(*service){
	"a listener's failures": listenerFailures, "a listener's order": listenerOrder, "a listener's stop": listenerStop, "topics in a namespace": topicsInANamespace,
	"batches": batches, "invisible times": invisibleTimes, "a consumer's order": consumerOrder, "bodies that do not decode": undecodable,
}

func TestServices(t *testing.T) {
	t.Parallel()
	checkServices(t, proxies.Embedded(t, rocketmq.Credentials{AccessKey: "me", SecretKey: "secret"}), services)
}

func checkServices(t *testing.T, on proxies.Servers, cases map[string]func(*service)) {
	testkit.Together(t, cases, func(t *testing.T, test func(*service)) { test(newService(t, on)) })
}

// A service is a listener or a simple consumer, with a topic and a group of its own.
type service struct {
	*job
	on     proxies.Servers
	config push.Config
	bodies codec.Codec[string]
}

func newService(t *testing.T, on proxies.Servers) *service {
	s := &service{job: newJob(t), on: on, bodies: codec.String()}
	s.config = push.Config{Endpoint: on.Endpoint, NameServers: on.NameServers, Credentials: on.Credentials, Logger: s.log.Logger()}
	return s
}

var (
	quickly = lab.Retries{Times: 2, Backoff: 50 * time.Millisecond}
	inOrder = lab.Retries{FIFO: true, Times: 3, Backoff: 50 * time.Millisecond}
)

func (s *service) create(policy lab.Retries) {
	s.config.Topic, s.config.Group = s.on.Fresh(s.t, policy)
}

func (s *service) send(group string, texts ...string) {
	s.on.Send(s.t, s.config.Topic, proxies.Texts(group, texts...)...)
}

func (s *service) listen(handle func(context.Context, message) error) (*push.Listener, *testkit.Run) {
	l := push.NewListener(s.config, s.bodies, func(ctx context.Context, m message) error {
		s.note(m)
		return handle(ctx, m)
	})
	return l, testkit.Start(s.t, l.Run)
}

func succeed(context.Context, message) error { return nil }

func (s *service) consumer() *simple.Consumer[string] {
	c := s.config
	return testkit.Open(s.t, func(c simple.Config) (*simple.Consumer[string], error) {
		return simple.NewConsumer(s.t.Context(), c, s.bodies)
	}, simple.Config{
		Endpoint: c.Endpoint, NameServers: c.NameServers, Namespace: c.Namespace, Credentials: c.Credentials, Topic: c.Topic, Topics: c.Topics, Group: c.Group,
		Logger: c.Logger, MeterProvider: c.MeterProvider, TracerProvider: c.TracerProvider, Invisible: time.Hour,
	})
}

// receive wants these next, as "text#attempt", in any number of batches.
func (s *service) receive(consumer *simple.Consumer[string], want ...string) (all []simple.Message[string]) {
	s.t.Helper()
	ctx, cancel := context.WithTimeout(s.t.Context(), time.Minute)
	defer cancel()
	var got []string
	for len(got) < len(want) {
		batch, err := consumer.Receive(ctx)
		testkit.Must(s.t, err)
		for _, m := range batch {
			got, all = append(got, fmt.Sprint(m.Value, "#", m.Attempt)), append(all, m)
		}
	}
	same(s.t, got, want...)
	return all
}

func listenerFailures(s *service) {
	s.create(quickly)
	s.config.Timeout = time.Second
	s.send("", "always", "error", "fine", "panic", "timeout")
	l, run := s.listen(func(ctx context.Context, m message) error {
		switch {
		case m.Value == "always", m.Attempt == 1 && m.Value == "error":
			return errOnPurpose
		case m.Attempt == 1 && m.Value == "panic":
			panic("on purpose")
		case m.Attempt == 1 && m.Value == "timeout":
			<-ctx.Done()
			return ctx.Err()
		}
		return nil
	})
	want, letters := []string{"always#1", "always#2", "always#3", "error#1", "error#2", "fine#1", "panic#1", "panic#2", "timeout#1", "timeout#2"}, s.on.DeadLetters(s.t, s.config.Group)
	testkit.Await(s.t, "all have had their tries", func() bool { return len(s.tried()) >= len(want) && letters() == 1 })
	testkit.Must(s.t, errors.Join(l.Health(), run.Stop()))
	same(s.t, sorted(s.tried()), want...)
	if !s.log.Has("panic at") || !s.log.Has("timeout of 1s, which is Config.Timeout") {
		s.t.Error("a cause was not logged")
	}
	testkit.WantError(s.t, l.Health(), "stopped")
}

func listenerOrder(s *service) {
	s.create(inOrder)
	s.send("g", numbers(0, 100)...)
	failSome := func(_ context.Context, m message) error {
		if strings.HasSuffix(m.Value, "7") && m.Attempt == 1 {
			return errOnPurpose
		}
		return nil
	}
	s.listen(failSome)
	s.listen(failSome)
	s.awaitAttempt("00099#1")
	if tried := s.tried(); len(tried) != 110 || !slices.IsSorted(tried) {
		s.t.Errorf("got %v", tried)
	}
}

// The call under way keeps its context and is acknowledged, and the messages behind it go to the next listener.
func listenerStop(s *service) {
	s.create(lab.Retries{FIFO: true, Times: 16, Backoff: time.Second}) // Each receive that a proxy still holds may use one up.
	s.send("g", "a", "b")
	stopped := make(chan struct{})
	l, run := s.listen(func(ctx context.Context, _ message) error {
		<-stopped
		return ctx.Err()
	})
	s.awaitAttempt("a#1")
	run.Cancel()
	testkit.Await(s.t, "it is stopping", func() bool { return l.Health() != nil })
	close(stopped)
	testkit.Must(s.t, run.Wait())
	s.listen(succeed)
	testkit.Await(s.t, "the next has one", func() bool { return len(s.tried()) > 1 })
	if tried := s.tried(); len(tried) != 2 || !strings.HasPrefix(tried[1], "b#") {
		s.t.Errorf("got %v", tried)
	}
}

func topicsInANamespace(s *service) {
	c := &s.config
	c.Namespace, c.Group, c.Topic, c.Topics = "east", "shipping", "parcels", map[string]rocketmq.Filter{"letters": {Tags: "urgent"}}
	for _, topic := range []string{"east%parcels", "east%letters", "parcels"} {
		s.on.Create(s.t, topic, "east%shipping", quickly)
		s.on.Send(s.t, topic, rocketmq.Outgoing{Body: []byte("slow " + topic)}, rocketmq.Outgoing{Body: []byte("urgent " + topic), Tag: "urgent"})
	}
	_, run := s.listen(func(_ context.Context, m message) error {
		if !strings.HasSuffix(m.Value, "%"+m.Topic) {
			s.t.Errorf("%q names the topic %s", m.Value, m.Topic)
		}
		if m.Attempt == 1 && m.Topic == "letters" {
			return errOnPurpose
		}
		return nil
	})
	testkit.Await(s.t, "both topics are read", func() bool { return len(s.tried()) >= 4 })
	testkit.Must(s.t, run.Stop())
	same(s.t, sorted(s.tried()), "slow east%parcels#1", "urgent east%letters#1", "urgent east%letters#2", "urgent east%parcels#1")
	if s.log.Has("delivered again") {
		s.t.Error("an acknowledgement was refused")
	}
}

// The worker gathers more than the consumer would hold for itself.
func batches(s *service) {
	s.create(quickly)
	s.send("", numbers(0, 1000)...)
	consumer, ctx := s.consumer(), s.t.Context()
	var all []simple.Message[string]
	var texts []string
	for len(all) < 1000 {
		batch, err := consumer.Receive(ctx)
		testkit.Must(s.t, err)
		for _, m := range batch {
			all, texts = append(all, m), append(texts, m.Value)
		}
	}
	same(s.t, sorted(texts), numbers(0, 1000)...)
	testkit.Must(s.t, errors.Join(consumer.Ack(ctx, all[1:]...), consumer.Ack(ctx, all[1]), consumer.Ack(ctx), consumer.Health()))
	testkit.WantError(s.t, consumer.ChangeInvisibleDuration(ctx, all[1], 0), "already been acknowledged")
	testkit.WantError(s.t, consumer.Ack(ctx, simple.Message[string]{}), "does not come from")
	testkit.Must(s.t, consumer.Close())
	_, err := consumer.Receive(ctx)
	if late := consumer.Ack(ctx, all[0]); !errors.Is(err, rocketmq.ErrClosed) || !errors.Is(late, rocketmq.ErrClosed) {
		s.t.Errorf("got %v and %v after Close", err, late)
	}
}

// Both get a short time, and one is extended. The return of the other shows that the first would have returned too.
func invisibleTimes(s *service) {
	s.create(quickly)
	s.send("", "extended", "overdue")
	consumer, ctx := s.consumer(), s.t.Context()
	got := s.receive(consumer, "extended#1", "overdue#1")
	testkit.Must(s.t, errors.Join(
		consumer.ChangeInvisibleDuration(ctx, got[0], 3*time.Second), consumer.ChangeInvisibleDuration(ctx, got[0], time.Hour), consumer.ChangeInvisibleDuration(ctx, got[1], 3*time.Second)))
	again := s.receive(consumer, "overdue#2")
	err := consumer.Ack(ctx, got...)
	if !errors.Is(err, simple.ErrExpired) || !strings.Contains(err.Error(), got[1].ID) || strings.Contains(err.Error(), got[0].ID) {
		s.t.Errorf("got %v, want the overdue one alone to have expired", err)
	}
	testkit.Must(s.t, consumer.Ack(ctx, again...))
	testkit.WantError(s.t, consumer.ChangeInvisibleDuration(ctx, again[0], 13*time.Hour), "from 0s to 12h")
}

func consumerOrder(s *service) {
	s.create(inOrder)
	s.send("g", "a", "b", "c")
	consumer, ctx := s.consumer(), s.t.Context()
	got := s.receive(consumer, "a#1", "b#1", "c#1")
	s.send("g", "d")
	testkit.Must(s.t, consumer.Ack(ctx, got[0]))
	failing, behind := got[1], got[2]
	for attempt := 2; attempt <= inOrder.Times+1; attempt++ {
		testkit.Must(s.t, consumer.ChangeInvisibleDuration(ctx, failing, 10*time.Millisecond))
		got = s.receive(consumer, fmt.Sprint("b#", attempt), "c#1")
		if err := consumer.Ack(ctx, behind); !errors.Is(err, simple.ErrExpired) {
			s.t.Fatalf("got %v for the delivery before", err)
		}
		failing, behind = got[0], got[1]
	}
	letters := s.on.DeadLetters(s.t, s.config.Group)
	testkit.Must(s.t, consumer.ChangeInvisibleDuration(ctx, failing, 0))
	testkit.Must(s.t, consumer.Ack(ctx, s.receive(consumer, "c#1")...))
	s.receive(consumer, "d#1")
	testkit.Await(s.t, "the one that failed is a dead letter", func() bool { return letters() == 1 })
}

type pickyCodec struct{ codec.Codec[string] }

func (c pickyCodec) Decode(data []byte, value *string) error {
	if string(data) == "bad" {
		panic("on purpose")
	}
	return c.Codec.Decode(data, value)
}

func undecodable(s *service) {
	s.bodies = pickyCodec{s.bodies}
	for group, policy := range map[string]lab.Retries{"": quickly, "g": inOrder} {
		s.create(policy)
		s.send(group, "before", "bad", "after")
		consumer, letters := s.consumer(), s.on.DeadLetters(s.t, s.config.Group)
		var got []string
		for len(got) < 2 {
			batch, err := consumer.Receive(s.t.Context())
			testkit.Must(s.t, errors.Join(err, consumer.Ack(s.t.Context(), batch...)))
			for _, m := range batch {
				got = append(got, m.Value)
			}
		}
		same(s.t, got, "before", "after")
		testkit.Await(s.t, "it is a dead letter", func() bool { return letters() == 1 })
	}
}
