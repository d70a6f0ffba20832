package main

import (
	"bytes"
	"compress/gzip"
	"encoding/json"
	"errors"
	"flag"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/alicebob/miniredis/v2"
	goredis "github.com/redis/go-redis/v9"

	"github.com/sluice/sluice/internal/flow/shuffle"
	"github.com/sluice/sluice/internal/testing/testkit"
	"github.com/sluice/sluice/rocketmq"
	"github.com/sluice/sluice/rocketmq/rocketmqtest"
)

var (
	release   = flag.String("release", "", "the binary of a release, which is killed to write the files of -new-killed")
	newKilled = flag.String("new-killed", "", "a folder in testdata, holding a job.yaml, to write what the killed release has left to")
)

// killedJobs holds each way in which the job was run. A job that asks for late records to fail sends other chunks.
var killedJobs = map[string]struct{ shuffle, policy string }{
	"file":       {"memory", ""},
	"redis":      {"topic", ""},
	"redis-fail": {"topic", "late_records: {action: fail}\n"},
}

// servers is what the brokers and Redis held. The folder beside it has the job's own files.
type servers struct {
	// Topics holds the bodies in each queue.
	Topics  map[string][][][]byte
	Strings map[string][]byte
	Hashes  map[string]map[string][]byte
}

func readServers(t *testing.T, path string) (held servers) {
	packed, err := os.ReadFile(path)
	testkit.Must(t, err)
	text, err := gzip.NewReader(bytes.NewReader(packed))
	testkit.Must(t, err)
	testkit.Must(t, json.NewDecoder(text).Decode(&held))
	return held
}

func (held servers) write(t *testing.T, path string) {
	var packed bytes.Buffer
	text := gzip.NewWriter(&packed)
	testkit.Must(t, errors.Join(json.NewEncoder(text).Encode(held), text.Close()))
	testkit.Must(t, os.WriteFile(path, packed.Bytes(), 0o600))
}

// A killedJob is the job with its servers.
type killedJob struct {
	*site
	producer *rocketmq.Producer
}

func newKilledJob(t *testing.T, folder, way, nameServer, redisURL string) killedJob {
	store := "job.db"
	if way != "file" {
		store = redisURL
	}
	s := newSite(t, "NAMESRV="+nameServer, "STORE="+store, "SHUFFLE="+killedJobs[way].shuffle)
	job, err := os.ReadFile(filepath.Join(folder, "job.yaml"))
	testkit.Must(t, err)
	testkit.Must(t, os.WriteFile(filepath.Join(s.folder, "job.yaml"), append(job, killedJobs[way].policy...), 0o600))
	producer, err := testkit.Open(t, rocketmq.NewClient, rocketmq.Config{NameServers: []string{nameServer}}).NewProducer(rocketmq.ProducerConfig{})
	testkit.Must(t, err)
	return killedJob{s, producer}
}

func (j killedJob) send(topic string, queue int, body []byte) {
	_, err := j.producer.SendTo(j.t.Context(), rocketmq.Queue{Topic: topic, Broker: "broker-a", ID: queue}, rocketmq.Outgoing{Body: body})
	testkit.Must(j.t, err)
}

// sendMinutes sends an order for each minute of a summer day. Some are sent again, and most are paid, some minutes later.
func (j killedJob) sendMinutes(from, to int) {
	send := func(topic string, queue, id, minute int) {
		at := time.Date(2026, 7, 1, 12, minute, 0, 0, time.UTC).UnixMilli()
		j.send(topic, queue, fmt.Appendf(nil, `{"id":%d,"shop":"店%d","cents":%d,"ts":%d}`, id, id*id%7%3, id*37%101, at))
	}
	for minute := from; minute < to; minute++ {
		send("orders", minute%2, minute, minute)
		if minute%5 == 4 {
			send("orders", minute%2, minute-2, minute)
		}
		if minute%4 != 0 {
			send("payments", minute%2, minute-6, minute)
		}
	}
}

// The job was killed after the minutes before killedAt. Those from closingFrom on close all the windows before.
const killedAt, lastMinute, closingFrom = 27, 45, 300

func (j killedJob) rows() (rows []string) {
	files, _ := filepath.Glob(filepath.Join(j.folder, "out", "*", "*.jsonl"))
	for _, file := range files {
		text, err := os.ReadFile(file)
		testkit.Must(j.t, err)
		rows = slices.AppendSeq(rows, strings.Lines(string(text)))
	}
	slices.Sort(rows)
	return rows
}

// finish sends the rest of the input, and returns the rows once the last of each sink is out.
func (j killedJob) finish(run *process) string {
	j.sendMinutes(killedAt, lastMinute)
	j.sendMinutes(closingFrom+1, closingFrom+3)
	testkit.Await(j.t, "the last rows are out", func() bool {
		rows := strings.Join(j.rows(), "")
		return run.Ended() || strings.Contains(rows, `{"id":44,`) && strings.Contains(rows, `"window_start":"2026-07-01T08:40:00-04:00"`) &&
			strings.Contains(rows, `"window_start":"2026-07-01T14:40:00+02:00"`) && strings.Contains(rows, `"window_end":"2026-07-01T12:48:00Z"`)
	})
	testkit.Must(j.t, run.Signal(syscall.SIGTERM))
	run.wantExit(j.t, 0)
	j.start("savepoint", "job.yaml", "end.savepoint").wantExit(j.t, 0) // which empties the shuffles
	return strings.Join(j.rows(), "")
}

// goOnFromEachKill puts back what a release left, on the servers that start returns, and lets the job go on.
func goOnFromEachKill(t *testing.T, start func(t *testing.T, topics map[string]int) (nameServer, redisURL string)) {
	stored, _ := filepath.Glob("testdata/killed*/*.json.gz")
	if len(stored) == 0 {
		t.Fatal("there are no stored files")
	}
	for _, file := range stored {
		t.Run(file, func(t *testing.T) {
			folder, way := filepath.Dir(file), strings.TrimSuffix(filepath.Base(file), ".json.gz")
			held := readServers(t, file)
			topics := map[string]int{}
			for topic, queues := range held.Topics {
				topics[topic] = len(queues)
			}
			nameServer, redisURL := start(t, topics)
			j := newKilledJob(t, folder, way, nameServer, redisURL)
			testkit.Must(t, os.CopyFS(j.folder, os.DirFS(filepath.Join(folder, way))))
			j.putBack(held, redisURL)
			want, err := os.ReadFile(filepath.Join(folder, "rows.jsonl"))
			testkit.Must(t, err)
			if got := j.finish(j.start("run", "job.yaml")); got != string(want) {
				t.Errorf("got\n%s\nwant\n%s", got, want)
			}
		})
	}
}

func (j killedJob) putBack(held servers, redisURL string) {
	for topic, queues := range held.Topics {
		for queue, bodies := range queues {
			for _, body := range bodies {
				j.send(topic, queue, body)
			}
		}
	}
	options, err := goredis.ParseURL(redisURL)
	testkit.Must(j.t, err)
	redis := goredis.NewClient(options)
	defer redis.Close()
	for key, value := range held.Strings {
		testkit.Must(j.t, redis.Set(j.t.Context(), key, value, 0).Err())
	}
	for key, fields := range held.Hashes {
		for field, value := range fields {
			testkit.Must(j.t, redis.HSet(j.t.Context(), key, field, value).Err())
		}
	}
}

func startWithTopics(t *testing.T, topics map[string]int) *rocketmqtest.Cluster {
	cluster := testkit.Open(t, rocketmqtest.Start, rocketmqtest.Config{})
	for topic, queues := range topics {
		cluster.CreateTopic(topic, queues)
	}
	return cluster
}

func TestAJobThatAReleaseLeftKilledGoesOn(t *testing.T) {
	if *newKilled != "" {
		writeKilled(t, *newKilled)
	}
	t.Parallel()
	goOnFromEachKill(t, func(t *testing.T, topics map[string]int) (string, string) {
		return startWithTopics(t, topics).NameServers()[0], "redis://" + miniredis.RunT(t).Addr()
	})
}

// writeKilled takes the right rows from a run of the release that is not killed.
func writeKilled(t *testing.T, folder string) {
	topics := map[string]int{"orders": 2, "payments": 2}
	unbroken := newKilledJob(t, folder, "file", startWithTopics(t, topics).NameServers()[0], "")
	unbroken.program = *release
	unbroken.sendMinutes(0, killedAt)
	testkit.Must(t, os.WriteFile(filepath.Join(folder, "rows.jsonl"), []byte(unbroken.finish(unbroken.start("run", "job.yaml"))), 0o600))
	for way := range killedJobs {
		cluster, redis := startWithTopics(t, topics), miniredis.RunT(t)
		j := newKilledJob(t, folder, way, cluster.NameServers()[0], "redis://"+redis.Addr())
		j.program = *release
		held := servers{Topics: j.runAndKill(cluster), Strings: map[string][]byte{}, Hashes: map[string]map[string][]byte{}}
		for _, key := range redis.Keys() {
			if value, err := redis.Get(key); err == nil {
				held.Strings[key] = []byte(value)
				continue
			}
			fields, _ := redis.HKeys(key)
			held.Hashes[key] = map[string][]byte{}
			for _, field := range fields {
				held.Hashes[key][field] = []byte(redis.HGet(key, field))
			}
		}
		held.write(t, filepath.Join(folder, way+".json.gz"))
		testkit.Must(t, os.Remove(filepath.Join(j.folder, "job.yaml")))
		testkit.Must(t, os.CopyFS(filepath.Join(folder, way), os.DirFS(j.folder)))
	}
}

// runAndKill leaves open windows, and with a shuffle topic also chunks that are unread. It returns what the topics hold.
func (j killedJob) runAndKill(cluster *rocketmqtest.Cluster) map[string][][][]byte {
	broker, topics := cluster.Brokers()[0], map[string][][][]byte{"orders": make([][][]byte, 2), "payments": make([][][]byte, 2)}
	isSaved := func() bool {
		for _, topic := range []string{"orders", "payments"} {
			for queue := range 2 {
				_, end := broker.Range(topic, queue)
				if offset, _ := broker.GroupOffset("killed", topic, queue); offset < end {
					return false
				}
			}
		}
		return true
	}
	var shuffles, unread testkit.Log // which any goroutine may use
	cluster.Intercept(func(r rocketmqtest.Request) (fault rocketmqtest.Fault) {
		if r.Kind == rocketmqtest.Pull && strings.HasPrefix(r.Topic, "sluice-") {
			fmt.Fprintln(&shuffles, r.Topic)
			if !strings.Contains(r.Topic, "seen") && unread.Has("from now on") {
				fault = rocketmqtest.Drop()
			}
		}
		return fault
	})
	run := j.start("run", "job.yaml")
	j.sendMinutes(0, killedAt-5)
	testkit.Await(j.t, "the first windows are out", func() bool {
		return isSaved() && strings.Contains(strings.Join(j.rows(), ""), "T08:10:00-04:00\",\"cents")
	})
	fmt.Fprint(&unread, "from now on")
	for minute := killedAt - 5; minute < killedAt; minute++ {
		j.sendMinutes(minute, minute+1)
		testkit.Await(j.t, "the input is saved", isSaved)
	}
	run.Kill()
	for topic := range strings.FieldsSeq(shuffles.String()) {
		topics[topic] = make([][][]byte, shuffle.DefaultPartitions)
	}
	for topic, queues := range topics {
		for queue := range queues {
			for _, message := range broker.Messages(topic, queue) {
				queues[queue] = append(queues[queue], message.Body)
			}
		}
	}
	return topics
}
