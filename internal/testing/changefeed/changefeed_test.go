//go:build integration

package changefeed

import (
	"encoding/json"
	"fmt"
	"log"
	"os"
	"os/exec"
	"strings"
	"syscall"
	"testing"

	"github.com/sluice/sluice/internal/testing/lab"
	"github.com/sluice/sluice/internal/testing/lab/daemon"
	"github.com/sluice/sluice/internal/testing/lab/mysqllab"
	"github.com/sluice/sluice/internal/testing/lab/redislab"
	"github.com/sluice/sluice/internal/testing/testkit"
	"github.com/sluice/sluice/pipelines"
	"github.com/sluice/sluice/rocketmq"
)

func TestMain(m *testing.M) {
	var err error
	switch path, encoded := os.Getenv(fileVariable), os.Getenv(settingsVariable); {
	case path != "":
		err = runFile(path)
	case encoded != "":
		err = work(encoded)
	default:
		os.Exit(lab.Run(m))
	}
	if err != nil {
		log.Fatal(err)
	}
}

// Each job has the columns of its target, and the query whose answer that must hold.
var jobs = map[string]struct{ columns, query string }{
	"gmv": {
		"province varchar(40) PRIMARY KEY, gmv decimal(18,2), orders bigint, buyers bigint, largest decimal(18,2)",
		"SELECT province, sum(amount), count(*), count(DISTINCT buyer), max(amount) FROM sales WHERE status = 'paid' GROUP BY province",
	},
	"wide": {
		"item_id bigint PRIMARY KEY, order_id bigint, status varchar(20), buyer varchar(80), price decimal(18,2)",
		"SELECT i.id AS item, o.id, o.status, u.name, i.price FROM items i JOIN orders o ON o.id = i.order_id LEFT JOIN users u ON u.id = o.user_id",
	},
}

// A fleet is the workers of both jobs on one kind of shuffle.
type fleet struct {
	settings
	t       *testing.T
	workers []*daemon.Process
	log     testkit.Log
}

// resize stops workers cleanly, or starts more.
func (f *fleet) resize(size int) {
	for len(f.workers) > size {
		last := f.workers[len(f.workers)-1]
		f.workers = f.workers[:len(f.workers)-1]
		testkit.Must(f.t, last.Signal(syscall.SIGTERM))
		testkit.Await(f.t, "a worker has stopped", last.Ended)
		if !last.State.Success() {
			f.t.Fatalf("a worker ended with %v", last.State)
		}
	}
	for len(f.workers) < size {
		self, err := os.Executable()
		testkit.Must(f.t, err)
		encoded, err := json.Marshal(f.settings)
		testkit.Must(f.t, err)
		command, starts := exec.Command(self), strings.Count(f.log.String(), "INFO starting")
		command.Env, command.Stderr = append(os.Environ(), settingsVariable+"="+string(encoded)), &f.log
		worker, err := daemon.Launch(command)
		testkit.Must(f.t, err)
		f.t.Cleanup(worker.Kill)
		f.workers = append(f.workers, worker)
		f.await("a worker has started", func() bool { return strings.Count(f.log.String(), "INFO starting") >= starts+len(jobs) })
	}
}

// kill takes the oldest worker, which has tasks.
func (f *fleet) kill() {
	f.workers[0].Kill()
	f.workers = f.workers[1:]
}

func (f *fleet) await(what string, condition func() bool) {
	f.t.Helper()
	testkit.Await(f.t, fmt.Sprintf("with the shuffle %s, %s", f.Shuffle, what), func() bool {
		for _, worker := range f.workers {
			if worker.Ended() {
				f.t.Fatalf("a worker ended by itself with %v", worker.State)
			}
		}
		return condition()
	})
}

func TestTablesEqualTheDatabasesOwnQueries(t *testing.T) {
	changes := testkit.Size[int64](20_000, 200_000)
	cluster, store := lab.Shared(t, lab.Options{}), redislab.Start(t)
	database, err := mysqllab.Start(t.Context(), t.TempDir())
	testkit.Must(t, err)
	t.Cleanup(database.Close)
	client := cluster.Client(t)
	producer, err := client.NewProducer(rocketmq.ProducerConfig{Attempts: 1})
	testkit.Must(t, err)
	s := newShop(t, database.DB, producer, changes)

	var fleets []*fleet
	for _, shuffle := range []pipelines.Shuffle{pipelines.InMemory, pipelines.ViaTopic} {
		f := &fleet{settings: settings{cluster.NameServer, store.URL(), database.URL, shuffle}, t: t}
		fleets = append(fleets, f)
		for name, job := range jobs {
			testkit.Must(t, cluster.CreateTopic(t.Context(), name, queues))
			s.run("CREATE TABLE %s (%s)", f.name(name), job.columns)
		}
		t.Cleanup(func() {
			if text := f.log.String(); t.Failed() {
				t.Logf("the end of the log with the shuffle %s:\n%s", shuffle, text[max(0, len(text)-8000):])
			}
		})
	}
	s.flush()
	// The group's offsets on the broker follow the checkpoints.
	isSaved := func(f *fleet) bool {
		for queue, sent := range s.sent {
			if offset, _, err := client.GroupOffset(t.Context(), f.name(queue.Topic), queue); err != nil || offset < sent {
				return false
			}
		}
		return true
	}

	// Each round lets the workers save half of its changes, and kills one at work on the other half.
	sizes := []int{1, 1, 1, 3, 3, 3, 3, 2, 2, 2}
	for round, size := range sizes {
		if round == len(sizes)/2 {
			s.truncate("users")
		}
		s.change(changes / int64(2*len(sizes)))
		for _, f := range fleets {
			f.resize(size)
		}
		for _, f := range fleets {
			f.await("the changes so far are saved", func() bool { return isSaved(f) })
		}
		s.change(changes / int64(2*len(sizes)))
		for _, f := range fleets {
			f.kill()
		}
	}

	for _, f := range fleets {
		f.resize(2)
	}
	for _, f := range fleets {
		differences := func(name string) int64 {
			own, answer := "SELECT * FROM "+f.name(name), jobs[name].query
			return s.count(own+" EXCEPT "+answer) + s.count(answer+" EXCEPT "+own)
		}
		f.await("the tables equal the queries", func() bool { return isSaved(f) && differences("gmv") == 0 && differences("wide") == 0 })
		f.resize(0)
		for name, job := range jobs {
			rows := s.count(job.query)
			if n := differences(name); n > 0 || rows < 30 {
				t.Errorf("%s differs in %d of %d rows", f.name(name), n, rows)
			}
			t.Logf("%s has %d rows after %d changes and %d kills", f.name(name), rows, changes, len(sizes))
		}
	}
}
