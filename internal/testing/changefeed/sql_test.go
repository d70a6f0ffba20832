//go:build integration

package changefeed

import (
	"context"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"syscall"
	"testing"
	"time"

	"github.com/sluice/sluice/internal/cli/orders"
	"github.com/sluice/sluice/internal/testing/lab"
	"github.com/sluice/sluice/internal/testing/lab/daemon"
	"github.com/sluice/sluice/internal/testing/lab/mysqllab"
	"github.com/sluice/sluice/internal/testing/lab/redislab"
	"github.com/sluice/sluice/internal/testing/testkit"
	"github.com/sluice/sluice/pipelines/job"
	"github.com/sluice/sluice/pipelines/job/connectors/file"
	"github.com/sluice/sluice/pipelines/job/connectors/mysql"
	"github.com/sluice/sluice/rocketmq"
)

// The test binary runs a job file when this variable names one.
const fileVariable = "SLUICE_JOB_FILE"

func runFile(path string) error {
	p, err := job.Load(path, job.Options{Components: []job.Component{file.Sink(), mysql.Sink()}})
	if err != nil {
		return err
	}
	return p.Run(context.Background())
}

// A crew is the workers of one job file. The files stop at the end of their topics, so they are slowed down until the last kill.
type crew struct {
	t       *testing.T
	env     []string
	workers []*daemon.Process
	log     testkit.Log
}

func (c *crew) add() {
	self, err := os.Executable()
	testkit.Must(c.t, err)
	command := exec.Command(self)
	command.Env, command.Stderr = append(os.Environ(), c.env...), &c.log
	worker, err := daemon.Launch(command)
	testkit.Must(c.t, err)
	c.t.Cleanup(worker.Kill)
	c.workers = append(c.workers, worker)
}

func (c *crew) signal(signal syscall.Signal) {
	for _, worker := range c.workers {
		_ = worker.Signal(signal) // One that has ended fails the test elsewhere.
	}
}

// creep lets the workers run for a small part of the time, until a condition holds.
func (c *crew) creep(until func() bool) {
	for part := 2 * time.Millisecond; !until(); part = min(part*102/100, 50*time.Millisecond) {
		c.signal(syscall.SIGCONT)
		<-time.After(part)
		c.signal(syscall.SIGSTOP)
		<-time.After(100*time.Millisecond - part)
		if c.workers[0].Ended() {
			c.t.Fatalf("a worker ended before the last kill:\n%s", &c.log)
		}
	}
}

// killAndFinish kills the oldest worker whenever the job has saved more of its input.
func (c *crew) killAndFinish(size, kills int, saved func() int64) (savedAtKills []int64) {
	for range size {
		c.add()
	}
	for before := int64(0); len(savedAtKills) < kills; before = savedAtKills[len(savedAtKills)-1] {
		c.creep(func() bool { return saved() > before || size > 1 && len(savedAtKills)%3 > 0 })
		c.workers[0].Kill()
		c.workers, savedAtKills = c.workers[1:], append(savedAtKills, saved())
		c.add()
	}
	c.signal(syscall.SIGCONT)
	for _, worker := range c.workers {
		<-worker.Done
		if !worker.State.Success() {
			c.t.Fatalf("a worker ended with %v:\n%s", worker.State, &c.log)
		}
	}
	return savedAtKills
}

func TestTheJobFilesInSQLAreExactThroughKills(t *testing.T) {
	kills, changes, sold := testkit.Size(2, 10), testkit.Size[int64](30_000, 200_000), testkit.Size(300_000, 2_000_000)
	cluster, store := lab.Shared(t, lab.Options{}), redislab.Start(t)
	database, err := mysqllab.Start(t.Context(), t.TempDir())
	testkit.Must(t, err)
	t.Cleanup(database.Close)
	client, files := cluster.Client(t), map[string]string{"totals": "totals-sql", "gmv": "gmv", "wide": "wide"}
	producer, err := client.NewProducer(rocketmq.ProducerConfig{Attempts: 1})
	testkit.Must(t, err)
	s := newShop(t, database.DB, producer, changes)
	s.prefix = "sql-"
	for name := range files {
		testkit.Must(t, cluster.CreateTopic(t.Context(), s.prefix+name, queues))
	}
	testkit.Must(t, orders.Send(t.Context(), client, s.prefix+"totals", sold))
	s.change(changes)

	for size, shuffle := range map[int]string{1: "memory", 3: "topic"} {
		for name, job := range jobs {
			s.run("CREATE OR REPLACE TABLE %s (%s)", name, job.columns)
		}
		s.flush()
		t.Run(shuffle, func(t *testing.T) {
			testkit.Together(t, files, func(t *testing.T, file string) {
				name, folder := filepath.Base(t.Name()), t.TempDir()
				topic, group := s.prefix+name, s.prefix+name+"-"+shuffle
				c := &crew{t: t, env: []string{
					fmt.Sprintf("%s=%s/examples/sql/%s.yaml", fileVariable, testkit.Root(t), file), "NAMESRV=" + cluster.NameServer, "TOPIC=" + topic, "GROUP=" + group, "MYSQL_URL=" + database.URL,
					"SHUFFLE=" + shuffle, "STORE=" + map[string]string{"memory": folder + "/state.db", "topic": store.URL()}[shuffle], "OUT=" + folder + "/out",
				}}
				saved := func() (sum int64) {
					for id := range queues {
						offset, _, _ := client.GroupOffset(t.Context(), group, rocketmq.Queue{Topic: topic, Broker: "broker-a", ID: id}) // It has none at first.
						sum += max(offset, 0)
					}
					return sum
				}
				t.Logf("of %[2]d messages, these were saved at each kill: %[1]v", c.killAndFinish(size, kills, saved), saved())
				if name == "totals" {
					if got, err := orders.Found(folder + "/out"); err != nil || got != orders.Expected(sold) {
						t.Errorf("got %v and %v", got, err)
					}
					return
				}
				own, answer := "SELECT * FROM "+name, jobs[name].query
				if rows := s.count(answer); rows < 30 || s.count(own) != rows || s.count(answer+" EXCEPT "+own) > 0 {
					t.Errorf("the table has %d rows, and differs from the query's %d", s.count(own), rows)
				}
			})
		})
	}
}
