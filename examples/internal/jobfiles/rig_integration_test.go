//go:build integration

package jobfiles

import (
	"context"
	"encoding/json"
	"os/exec"
	"slices"
	"syscall"
	"testing"

	"github.com/sluice/sluice/examples/internal/exampletest"
	"github.com/sluice/sluice/internal/testing/lab"
	"github.com/sluice/sluice/internal/testing/testkit"
	"github.com/sluice/sluice/rocketmq"
)

// A rig feeds one job file's topics, and runs the file as a process.
type rig struct {
	*testing.T
	cluster *lab.Cluster
	config  rocketmq.Config
	client  *rocketmq.Client
	// topic is the example's own, and the name of its job and group.
	topic   string
	command *exec.Cmd
	run     *testkit.Run
}

func newRig(t *testing.T, cluster *lab.Cluster, name string) *rig {
	config := rocketmq.Config{NameServers: []string{cluster.NameServer}}
	client := testkit.Open(t, rocketmq.NewClient, config)
	r := &rig{T: t, cluster: cluster, config: config, client: client, topic: name}
	r.createTopics(name)
	return r
}

// createTopics gives each one queue, so that a sample keeps its order as it does in try.
func (r *rig) createTopics(topics ...string) {
	for _, topic := range topics {
		testkit.Must(r, r.cluster.CreateTopic(r.Context(), topic, 1))
	}
}

// send takes the lines of a sample: bodies, or messages as tail --json prints them.
func (r *rig) send(topic string, sample ...string) {
	// A retry could store a message twice, which would change the right answer.
	producer, err := r.client.NewProducer(rocketmq.ProducerConfig{Attempts: 1})
	testkit.Must(r, err)
	for _, line := range sample {
		message := struct {
			Meta rocketmq.Outgoing `json:"$meta"`
			Body string            `json:"$body"`
		}{Body: line}
		testkit.Must(r, json.Unmarshal([]byte(line), &message))
		_, err := producer.Send(r.Context(), rocketmq.Outgoing{Topic: topic, Body: []byte(message.Body), Tag: message.Meta.Tag, Keys: message.Meta.Keys})
		testkit.Must(r, err)
	}
}

func (r *rig) start(file string, env ...string) {
	command := sluice(r.T, "run", example(r.T, file))
	command.Env = slices.Concat(command.Env, env, []string{"NAMESRV=" + r.cluster.NameServer, "TOPIC=" + r.topic})
	testkit.Must(r, command.Start())
	r.command, r.run = command, testkit.Start(r, func(context.Context) error { return command.Wait() })
}

func (r *rig) await(what string, condition func() bool) {
	r.Helper()
	testkit.Await(r, what, func() bool {
		if r.run.Ended() {
			r.Fatalf("the job ended by itself: %v", r.run.Wait())
		}
		return condition()
	})
}

// awaitSaved goes by the group's offset on the broker, which follows the checkpoints.
func (r *rig) awaitSaved(messages int) {
	r.Helper()
	r.await("every message is in a checkpoint", func() bool {
		offset, _, err := r.client.GroupOffset(r.Context(), r.topic, rocketmq.Queue{Topic: r.topic, Broker: "broker-a"})
		testkit.Must(r, err)
		return offset == int64(messages)
	})
}

// awaitRows waits until the running job's target holds exactly these rows, in any order.
func (r *rig) awaitRows(rows func() []string, want ...string) {
	r.Helper()
	var got []string
	defer func() { exampletest.WantSame(r.T, got, want) }() // says what differs if the wait fails
	r.await("the target has the rows", func() bool {
		got = rows()
		return slices.Equal(slices.Sorted(slices.Values(got)), slices.Sorted(slices.Values(want)))
	})
}

// stopAndWant stops the job cleanly, which publishes all its output, and compares that in any order.
func (r *rig) stopAndWant(rows func() []string, want ...string) {
	r.Helper()
	testkit.Must(r, r.command.Process.Signal(syscall.SIGTERM))
	testkit.Must(r, r.run.Wait())
	exampletest.WantSame(r.T, rows(), want)
}
