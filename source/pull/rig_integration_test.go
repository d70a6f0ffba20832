//go:build integration

package pull_test

import (
	"fmt"
	"regexp"
	"testing"
	"time"

	"github.com/sluice/sluice/checkpoint/memory"
	"github.com/sluice/sluice/internal/mq/remoting"
	"github.com/sluice/sluice/internal/testing/lab"
	"github.com/sluice/sluice/internal/testing/testkit"
	"github.com/sluice/sluice/pipelines"
	"github.com/sluice/sluice/rocketmq"
	"github.com/sluice/sluice/source/pull"
)

// A rig is a fixture on a real cluster, with a topic and a group of its own.
type rig struct {
	*fixture
	lab      *lab.Cluster
	client   *rocketmq.Client
	producer *rocketmq.Producer
}

var notInNames = regexp.MustCompile(`\W`)

// newRig leaves it to the test to create the topic.
func newRig(t *testing.T, cluster *lab.Cluster) *rig {
	name := notInNames.ReplaceAllString(t.Name(), "-")
	name = name[max(len(name)-40, 0):]
	r := &rig{fixture: &fixture{t: t}, lab: cluster}
	r.source = pull.Config{NameServers: []string{cluster.NameServer}, Topic: name, Group: "g-" + name, StopAtEnd: true}
	r.job = pipelines.Config{Name: "copy", Store: memory.New(), Interval: 20 * time.Millisecond, Logger: r.log.Logger()}
	var err error
	r.client, err = rocketmq.NewClient(rocketmq.Config{NameServers: r.source.NameServers, Timeout: 30 * time.Second})
	testkit.Must(t, err)
	r.producer, err = r.client.NewProducer(rocketmq.ProducerConfig{})
	testkit.Must(t, err)
	t.Cleanup(func() {
		r.client.Close()
		if t.Failed() {
			t.Logf("%.3000s", r.log.String())
		}
	})
	return r
}

// another returns a rig for one more job on the same topic.
func (r *rig) another(t *testing.T) *rig {
	other := newRig(t, r.lab)
	other.source.Topic = r.source.Topic
	return other
}

// in makes the rig report to a subtest from now on.
func (r *rig) in(t *testing.T) *rig {
	r.t = t
	return r
}

func (r *rig) queue(broker string, id int) rocketmq.Queue {
	return rocketmq.Queue{Topic: r.source.Topic, Broker: broker, ID: id}
}

func (r *rig) create(broker string, queues int, attributes ...string) {
	r.t.Helper()
	testkit.Must(r.t, r.lab.Broker(broker).CreateTopic(r.t.Context(), r.source.Topic, queues, attributes...))
}

// send sends the numbers from one up to another, each after dress has seen its message.
func (r *rig) send(q rocketmq.Queue, from, to int, dress func(int, *rocketmq.Outgoing)) {
	r.t.Helper()
	all := make([]rocketmq.Outgoing, to-from)
	for i := range all {
		all[i].Body = fmt.Append(nil, from+i)
		if dress != nil {
			dress(from+i, &all[i])
		}
	}
	_, err := r.producer.SendTo(r.t.Context(), q, all...)
	testkit.Must(r.t, err)
}

func (r *rig) awaitShown(q rocketmq.Queue, want int64) {
	r.t.Helper()
	testkit.Await(r.t, fmt.Sprint("the broker shows offset ", want), func() bool {
		offset, _, _ := r.client.GroupOffset(r.t.Context(), r.source.Group, q)
		return offset == want
	})
}

// call sends a broker a request that the client has no method for.
func (r *rig) call(broker string, code int, body []byte, fields ...string) *remoting.Command {
	r.t.Helper()
	conn, err := remoting.Dial(r.t.Context(), r.lab.Broker(broker).Addr, remoting.Options{})
	testkit.Must(r.t, err)
	defer conn.Close()
	reply, err := conn.Call(r.t.Context(), &remoting.Command{Code: code, Fields: remoting.Pairs(fields...), Body: body}, time.Minute)
	testkit.Must(r.t, err)
	return reply
}

// pullFrom returns a broker's own reply to a pull of queue 0.
func (r *rig) pullFrom(broker string, offset int) *remoting.Command {
	return r.call(broker, remoting.PullMessage, nil, "topic", r.source.Topic, "queueId", "0", "consumerGroup", "looker", "queueOffset", fmt.Sprint(offset),
		"maxMsgNums", "1", "sysFlag", "4", "commitOffset", "0", "suspendTimeoutMillis", "0", "subVersion", "0", "subscription", "*", "expressionType", "TAG")
}

// bothWays runs a job on the rig's topic straight from the brokers, and another through the proxy.
func (r *rig) bothWays(t *testing.T, test func(*rig)) {
	for name, address := range map[string]string{"direct": r.lab.NameServer, "proxy": r.lab.ProxyRemoting} {
		t.Run(name, func(t *testing.T) {
			job := r.another(t)
			job.source.NameServers = []string{address}
			testkit.Must(t, r.lab.CreateGroup(t.Context(), job.source.Group))
			test(job)
		})
	}
}
