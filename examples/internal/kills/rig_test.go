//go:build integration

package kills

import (
	"context"
	"math/rand/v2"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"syscall"
	"testing"
	"time"

	"github.com/sluice/sluice/examples/internal/exampletest"
	"github.com/sluice/sluice/internal/testing/lab"
	"github.com/sluice/sluice/internal/testing/testkit"
	"github.com/sluice/sluice/rocketmq"
)

const queues = 4

// noon is long ago, since an event time may not lie far ahead of the broker's clock.
var noon = time.Date(2025, 3, 1, 12, 0, 0, 0, time.UTC)

func stamp(at time.Time) string { return at.Format(time.RFC3339Nano) }

func TestExamplesAreExactThroughKills(t *testing.T) {
	programs := t.TempDir()
	build := exec.CommandContext(t.Context(), "go", "build", "-o", programs, "./unpaid", "./payments", "./sessions", "./top", "./enrich")
	build.Dir = "../.."
	if output, err := build.CombinedOutput(); err != nil {
		t.Fatalf("%v\n%s", err, output)
	}
	cluster := lab.StartFor(t, lab.Options{})
	client := cluster.Client(t)
	// A retry could store a message twice, which would change the right answer.
	producer, err := client.NewProducer(rocketmq.ProducerConfig{Attempts: 1})
	testkit.Must(t, err)

	tests := map[string]func(*rig){"unpaid": unpaid, "payments": payments, "sessions": sessions, "top": top, "enrich": enrich}
	testkit.Together(t, tests, func(t *testing.T, test func(*rig)) {
		test(&rig{
			T: t, cluster: cluster, client: client, producer: producer, program: filepath.Join(programs, filepath.Base(t.Name())),
			random: rand.New(rand.NewPCG(1, 2)), sent: map[rocketmq.Queue]int64{},
		})
	})
}

// A rig feeds one example. Its jobs are separate runs of the program, which read the same messages.
type rig struct {
	*testing.T
	cluster  *lab.Cluster
	client   *rocketmq.Client
	producer *rocketmq.Producer
	program  string
	random   *rand.Rand
	sent     map[rocketmq.Queue]int64
	jobs     []*job
}

type message struct {
	queue   rocketmq.Queue
	body    string
	arrives time.Time
}

func queue(topic string, id int) rocketmq.Queue {
	return rocketmq.Queue{Topic: topic, Broker: "broker-a", ID: id}
}

func (r *rig) createTopics(topics ...string) {
	for _, topic := range topics {
		testkit.Must(r, r.cluster.CreateTopic(r.Context(), topic, queues))
	}
}

// upTo gives whole seconds, so that many times fall exactly on the edge of a window.
func (r *rig) upTo(limit time.Duration) time.Duration {
	return time.Duration(r.random.Int64N(int64(limit/time.Second))) * time.Second
}

// scattered puts an event in any queue, and holds it up by less than every example's maximum delay.
func (r *rig) scattered(topic, body string, at time.Time) message {
	return message{queue(topic, r.random.IntN(queues)), body, at.Add(r.upTo(50 * time.Second))}
}

// inEveryQueue is for the last messages, which move event time on.
func inEveryQueue(topic, body string, at time.Time) (messages []message) {
	for id := range queues {
		messages = append(messages, message{queue(topic, id), body, at})
	}
	return messages
}

// send keeps the queues level, since one that went idle in a pause would find its messages late.
func (r *rig) send(messages []message) {
	for chunk := range slices.Chunk(messages, 100) {
		batches := map[rocketmq.Queue][]rocketmq.Outgoing{}
		for _, m := range chunk {
			batches[m.queue] = append(batches[m.queue], rocketmq.Outgoing{Body: []byte(m.body)})
		}
		for to, batch := range batches {
			_, err := r.producer.SendTo(r.Context(), to, batch...)
			testkit.Must(r, err)
			r.sent[to] += int64(len(batch))
		}
	}
}

// feedAndKill sends the messages in five parts. Twice it lets the jobs checkpoint one part, whose
// windows and timers are still open, and kills them at work on the next.
func (r *rig) feedAndKill(messages []message) {
	slices.SortStableFunc(messages, func(a, b message) int { return a.arrives.Compare(b.arrives) })
	parts := slices.Collect(slices.Chunk(messages, len(messages)/5+1))
	r.send(parts[0])
	r.awaitSaved()
	r.send(parts[1])
	r.killAndRestart()

	r.send(parts[2])
	r.awaitSaved()
	// Behind a shuffle topic, only output shows that the keyed stages have checkpointed too.
	for _, j := range r.jobs {
		j.await("has published a row", func() bool { return len(j.rows()) > 0 })
	}
	r.send(parts[3])
	r.killAndRestart()
	r.send(parts[4])
}

func (r *rig) killAndRestart() {
	for _, j := range r.jobs {
		testkit.Must(r, j.process.Kill())
	}
	for _, j := range r.jobs {
		_ = j.run.Wait() // it reports the signal
		r.Logf("killed %s with %d messages unsaved and %d rows published", j.group, j.unsaved(), len(j.rows()))
		j.start()
	}
}

func (r *rig) awaitSaved() {
	r.Helper()
	for _, j := range r.jobs {
		j.await("has checkpointed every message", func() bool { return j.unsaved() == 0 })
	}
}

// expect stops each job once it has published enough rows, and compares them.
func (r *rig) expect(want []string) {
	r.Helper()
	r.awaitSaved()
	for _, j := range r.jobs {
		j.await("has published every row", func() bool { return len(j.rows()) >= len(want) })
		testkit.Must(r, j.process.Signal(syscall.SIGTERM))
		testkit.Must(r, j.run.Wait())
		exampletest.WantSame(r.T, j.rows(), want)
		r.Logf("%s published %d rows", j.group, len(j.rows()))
	}
}

type job struct {
	rig           *rig
	group, folder string
	env           []string
	log           testkit.Log
	process       *os.Process
	run           *testkit.Run
}

func (r *rig) startJob(group string, env ...string) *job {
	j := &job{rig: r, group: group, folder: r.TempDir(), env: append(env, "NAMESRV="+r.cluster.NameServer)}
	r.jobs = append(r.jobs, j)
	r.Cleanup(func() {
		if r.Failed() {
			r.Logf("the log of %s:\n%s", group, &j.log)
		}
	})
	j.start()
	return j
}

func (j *job) start() {
	command := exec.CommandContext(j.rig.Context(), j.rig.program)
	command.Dir, command.Env, command.Stderr = j.folder, j.env, &j.log
	testkit.Must(j.rig, command.Start())
	j.process, j.run = command.Process, testkit.Start(j.rig, func(context.Context) error { return command.Wait() })
}

func (j *job) await(what string, condition func() bool) {
	j.rig.Helper()
	testkit.Await(j.rig, j.group+" "+what, func() bool {
		if j.run.Ended() {
			j.rig.Fatalf("%s ended by itself: %v", j.group, j.run.Wait())
		}
		return condition()
	})
}

// unsaved goes by the group's offsets on the broker, which follow the checkpoints.
func (j *job) unsaved() (n int64) {
	for queue, sent := range j.rig.sent {
		offset, _, err := j.rig.client.GroupOffset(j.rig.Context(), j.group, queue)
		testkit.Must(j.rig, err)
		n += sent - max(offset, 0)
	}
	return n
}

func (j *job) rows() []string { return exampletest.Lines(j.rig.T, filepath.Join(j.folder, "out")) }
