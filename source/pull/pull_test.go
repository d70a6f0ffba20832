package pull_test

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"go.uber.org/goleak"

	"github.com/sluice/sluice/checkpoint/memory"
	"github.com/sluice/sluice/codec"
	"github.com/sluice/sluice/internal/testing/fakes"
	"github.com/sluice/sluice/internal/testing/testkit"
	"github.com/sluice/sluice/pipelines"
	"github.com/sluice/sluice/rocketmq"
	"github.com/sluice/sluice/rocketmq/rocketmqtest"
	"github.com/sluice/sluice/source"
	"github.com/sluice/sluice/source/pull"
)

func TestMain(m *testing.M) {
	testkit.RunAtOnce(8)
	goleak.VerifyTestMain(m)
}

// A fixture is a job that copies numbers from the topic "numbers".
type fixture struct {
	t       *testing.T
	cluster *rocketmqtest.Cluster
	broker  *rocketmqtest.Broker
	source  pull.Config
	job     pipelines.Config
	out     fakes.Table[int]
	log     testkit.Log
}

func setUp(t *testing.T, queues int, config rocketmqtest.Config) *fixture {
	t.Parallel()
	cluster, err := rocketmqtest.Start(config)
	testkit.Must(t, err)
	cluster.CreateTopic("numbers", queues)
	f := &fixture{t: t, cluster: cluster, broker: cluster.Brokers()[0]}
	f.source = pull.Config{NameServers: cluster.NameServers(), Topic: "numbers", Group: "copy", StopAtEnd: true}
	f.job = pipelines.Config{Name: "copy", Store: memory.New(), Interval: 20 * time.Millisecond, Logger: f.log.Logger()}
	t.Cleanup(func() {
		cluster.Close()
		if t.Failed() {
			t.Log(f.log.String())
		}
	})
	return f
}

func span(from, to int) (numbers []int) {
	for n := from; n < to; n++ {
		numbers = append(numbers, n)
	}
	return numbers
}

// messages are stored at as many seconds after the epoch as they say, plus one.
func messages(from, to int) (all []rocketmqtest.Message) {
	for _, n := range span(from, to) {
		all = append(all, rocketmqtest.Message{Body: fmt.Append(nil, n), Stored: time.Unix(int64(n+1), 0)})
	}
	return all
}

func (f *fixture) add(queue, from, to int) { f.broker.Append("numbers", queue, messages(from, to)...) }

func (f *fixture) pipeline() *pipelines.Pipeline {
	p := pipelines.New(f.job)
	pipelines.To(pipelines.From(p, "in", pull.New(f.source, codec.JSON[int]())), "out", f.out.Via(nil))
	return p
}

func (f *fixture) start() (*pipelines.Pipeline, *testkit.Run) {
	p := f.pipeline()
	return p, testkit.Start(f.t, p.Run)
}

func (f *fixture) run() error {
	_, run := f.start()
	return run.Wait()
}

func (f *fixture) want(spans ...[]int) {
	f.t.Helper()
	if got, want := slices.Sorted(slices.Values(f.out.Rows())), slices.Concat(spans...); !slices.Equal(got, want) {
		f.t.Fatalf("got %v, want %v", got, want)
	}
}

func (f *fixture) awaitOffset(queue int, want int64) {
	f.t.Helper()
	testkit.Await(f.t, fmt.Sprint("the broker shows offset ", want), func() bool {
		offset, found := f.broker.GroupOffset("copy", "numbers", queue)
		return found && offset == want
	})
}

// runUpTo leaves a checkpoint at an offset of queue 0, in a job with no end.
func (f *fixture) runUpTo(offset int) {
	f.source.StopAtEnd = false
	f.add(0, 0, offset)
	_, run := f.start()
	f.awaitOffset(0, int64(offset))
	testkit.Must(f.t, run.Stop())
}

func TestStartPositions(t *testing.T) {
	for name, test := range map[string]struct {
		start pull.Start
		want  [][]int
	}{
		"earliest":         {pull.Earliest(), [][]int{span(3, 10), span(100, 110)}},
		"latest":           {pull.Latest(), nil},
		"a time":           {pull.AtTime(time.Unix(106, 0)), [][]int{span(105, 110)}},
		"group, earliest":  {pull.GroupOffsets("old", pull.Earliest()), [][]int{span(7, 10), span(100, 110)}},
		"group, latest":    {pull.GroupOffsets("old", pull.Latest()), [][]int{span(7, 10)}},
		"group, or a time": {pull.GroupOffsets("old", pull.AtTime(time.Unix(109, 0))), [][]int{span(7, 10), span(108, 110)}},
	} {
		t.Run(name, func(t *testing.T) {
			f := setUp(t, 2, rocketmqtest.Config{})
			f.add(0, 0, 10)
			f.add(1, 100, 110)
			f.broker.Trim("numbers", 0, 3)
			f.broker.SetGroupOffset("old", "numbers", 0, 7)
			f.source.Start = test.start
			testkit.Must(t, f.run())
			f.want(test.want...)
			for queue := range 2 {
				if offset, _ := f.broker.GroupOffset("copy", "numbers", queue); offset != 10 {
					t.Errorf("the broker shows offset %d in queue %d, want 10", offset, queue)
				}
			}
		})
	}
}

func TestTheStartAppliesOnce(t *testing.T) {
	f := setUp(t, 1, rocketmqtest.Config{})
	f.add(0, 0, 5)
	f.source.Start, f.source.StopAtEnd = pull.Latest(), false
	_, run := f.start()
	f.awaitOffset(0, 5)
	testkit.Must(t, run.Stop())
	f.add(0, 5, 9)
	f.start()
	f.awaitOffset(0, 9)
	f.want(span(5, 9))
}

func TestTakingOverSurvivesAFailedLookup(t *testing.T) {
	f := setUp(t, 1, rocketmqtest.Config{})
	f.add(0, 0, 510)
	f.broker.SetGroupOffset("copy", "numbers", 0, 500)
	var lookups atomic.Int32
	f.cluster.Intercept(func(r rocketmqtest.Request) (fault rocketmqtest.Fault) {
		if r.Kind == rocketmqtest.QueryOffset && r.Topic == "numbers" && lookups.Add(1) <= 2 {
			fault = rocketmqtest.Disconnect()
		}
		return fault
	})
	f.source.Start = pull.GroupOffsets("", pull.Earliest())
	testkit.Must(t, f.run())
	f.want(span(500, 510))
}

func TestALostStoreIsRefused(t *testing.T) {
	f := setUp(t, 1, rocketmqtest.Config{})
	f.add(0, 0, 5)
	f.broker.SetGroupOffset("copy", "numbers", 0, 2)
	testkit.WantError(t, f.run(), "may have been lost", "--fresh", "offset 2")
	f.job.Fresh = true
	testkit.Must(t, f.run())
	f.want(span(0, 5))
}

func TestAnOffsetOutOfRangeStopsTheJobUnlessItChoseToReset(t *testing.T) {
	f := setUp(t, 1, rocketmqtest.Config{})
	f.runUpTo(5)
	f.add(0, 5, 20)
	f.broker.Trim("numbers", 0, 12)
	err := f.run()
	testkit.WantError(t, err, "topic numbers", "queue 0", "5", "12", "20", "policy")
	if _, ok := errors.AsType[*rocketmq.OffsetError](err); !ok {
		t.Errorf("got %v, want an OffsetError", err)
	}
	f.source.OutOfRange = pull.ResetToEarliest
	f.start()
	f.awaitOffset(0, 20)
	f.want(span(0, 5), span(12, 20))
}

func TestTheBrokersOffsetIsRepairedAndNeverFollowed(t *testing.T) {
	f := setUp(t, 1, rocketmqtest.Config{})
	f.runUpTo(1000)
	f.broker.SetGroupOffset("copy", "numbers", 0, 200)
	f.start()
	f.awaitOffset(0, 1000)

	f.broker.ResetOffset("copy", "numbers", 0, 300)
	testkit.Await(t, "the job warns", func() bool { return f.log.Has("broker_offset=300") })
	f.awaitOffset(0, 1000)
	f.add(0, 1000, 1005)
	f.awaitOffset(0, 1005)
	f.want(span(0, 1005))
}

func TestABadMessageStopsTheJobAfterAllBeforeIt(t *testing.T) {
	for reason, bad := range map[string]rocketmqtest.Message{
		"not valid JSON": {Body: []byte("{oops")},
		"string":         {Body: []byte(`"seven"`)},
		"CRC":            {Body: []byte("7"), Damage: rocketmqtest.BadChecksum},
		"zlib":           {Body: []byte("7"), Compression: rocketmqtest.Zlib, Raw: true},
	} {
		t.Run(reason, func(t *testing.T) {
			f := setUp(t, 1, rocketmqtest.Config{})
			f.broker.Append("numbers", 0, slices.Concat(messages(0, 70), []rocketmqtest.Message{bad}, messages(71, 99))...)
			err := f.run()
			testkit.WantError(t, err, `stage "in": topic numbers, broker broker-a, queue 0, offset 70`, reason)
			if _, ok := errors.AsType[*source.RecordError](err); !ok {
				t.Errorf("got %v, want a RecordError", err)
			}
			f.want(span(0, 70))
		})
	}
}

func TestAFilterThatMatchesNothingStillMovesTheOffset(t *testing.T) {
	f := setUp(t, 1, rocketmqtest.Config{})
	f.broker.Append("numbers", 0, slices.Repeat([]rocketmqtest.Message{{Body: []byte("1"), Tag: "BB"}}, 100)...)
	f.source.Filter.Tags = "Aa" // has the same hash as BB
	testkit.Must(t, f.run())
	f.awaitOffset(0, 100)
	f.want()
}

func TestAnOutageShowsAndIsRiddenOut(t *testing.T) {
	f := setUp(t, 1, rocketmqtest.Config{})
	f.source.StopAtEnd = false
	f.add(0, 0, 5)
	p, _ := f.start()
	f.awaitOffset(0, 5)
	f.broker.Stop()
	testkit.Await(t, "health fails", func() bool { return p.Health().Err != nil })
	f.add(0, 5, 9)
	testkit.Must(t, f.broker.Failover())
	f.awaitOffset(0, 9)
	testkit.Await(t, "health recovers", func() bool { return p.Health().Err == nil })
	f.want(span(0, 9))
}

func TestAQueueThatIsTakenAwayHoldsTheJobUntilItIsBack(t *testing.T) {
	f := setUp(t, 2, rocketmqtest.Config{})
	f.source.StopAtEnd = false
	f.add(1, 0, 5)
	p, _ := f.start()
	f.awaitOffset(1, 5)
	f.broker.Stop()
	f.add(1, 5, 9)
	f.broker.CreateTopic("numbers", 1)
	testkit.Must(t, f.broker.Restart())
	testkit.Await(t, "health names the way out", func() bool { return strings.Contains(fmt.Sprint(p.Health().Err), "raise them again") })
	f.broker.CreateTopic("numbers", 2)
	f.awaitOffset(1, 9)
	f.want(span(0, 9))
}

func TestABoundedQueueThatLostItsTailIsNotHealthy(t *testing.T) {
	f := setUp(t, 1, rocketmqtest.Config{})
	f.add(0, 0, 9)
	f.cluster.Intercept(func(r rocketmqtest.Request) (none rocketmqtest.Fault) {
		if r.Kind == rocketmqtest.Pull && f.log.Has("starting") {
			f.broker.Truncate("numbers", 0, 5)
		}
		return none
	})
	p, _ := f.start()
	testkit.Await(t, "health fails", func() bool { return p.Health().Err != nil })
	testkit.WantError(t, p.Health().Err, "ends at offset 5, but reached 9")
}

func TestWrongSettingsGiveOnePlainError(t *testing.T) {
	for reason, spoil := range map[string]func(*pull.Config){
		"nmubers":         func(c *pull.Config) { c.Topic = "nmubers" },
		"updateSubGroup":  func(c *pull.Config) { c.Group = "unmade" },
		"secret":          func(c *pull.Config) { c.Credentials.SecretKey = "hunter2" },
		"region = = 'x'":  func(c *pull.Config) { c.Filter.SQL = "region = = 'x'" },
		"needs a consume": func(c *pull.Config) { c.Group = "" },
	} {
		t.Run(reason, func(t *testing.T) {
			f := setUp(t, 1, rocketmqtest.Config{Users: map[string]string{"me": "right"}, ManualGroups: true})
			f.cluster.CreateGroup("copy")
			f.source.Credentials = rocketmq.Credentials{AccessKey: "me", SecretKey: "right"}
			spoil(&f.source)
			err := f.run()
			testkit.WantError(t, err, reason)
			fmt.Fprint(&f.log, err)
			if f.log.Has("hunter2") {
				t.Error("the secret is shown")
			}
		})
	}
}

func TestNamespacesResumeByThemselves(t *testing.T) {
	f := setUp(t, 1, rocketmqtest.Config{})
	for i, namespace := range []string{"east", "west", "east"} {
		f.cluster.CreateTopic(namespace+"%numbers", 1)
		f.broker.Append(namespace+"%numbers", 0, messages(i*10, i*10+10)...)
		f.source.Namespace, f.source.StopAtEnd = namespace, false
		_, run := f.start()
		testkit.Await(t, "the numbers arrive", func() bool { return len(f.out.Rows()) >= i*10+10 })
		testkit.Must(t, run.Stop())
	}
	f.want(span(0, 30))
}

// TestMain checks that no goroutine is left.
func TestManyStartsAndStops(t *testing.T) {
	f := setUp(t, 2, rocketmqtest.Config{})
	f.source.StopAtEnd = false
	for i := range 50 {
		f.job.Store, f.source.Topic, f.job.Fresh = memory.New(), "missing", true
		if err := f.run(); !errors.Is(err, rocketmq.ErrTopicNotFound) {
			t.Fatalf("got %v, want ErrTopicNotFound", err)
		}
		f.source.Topic, f.source.Start = "numbers", pull.GroupOffsets("", pull.Earliest())
		f.add(0, i, i+1)
		_, run := f.start()
		f.awaitOffset(0, int64(i+1))
		testkit.Must(t, run.Stop())
	}
	f.want(span(0, 50))
	testkit.Await(t, "the broker has no members", func() bool { return len(f.broker.Members("copy")) == 0 })
}

func TestAReaderThatWasReplacedLeavesItsSuccessorAlone(t *testing.T) {
	f := setUp(t, 1, rocketmqtest.Config{})
	f.add(0, 0, 9)
	conn, err := pull.New(f.source, codec.JSON[int]()).Open(t.Context(), source.Job{Logger: f.job.Logger})
	testkit.Must(t, err)
	defer conn.Close()
	splits, err := conn.Plan(t.Context(), false)
	testkit.Must(t, err)
	old, err := conn.Read(t.Context(), splits[0], 0)
	testkit.Must(t, err)
	current, err := conn.Read(t.Context(), splits[0], 6)
	testkit.Must(t, err)
	defer current.Close(t.Context())

	old.Commit(1)
	testkit.Must(t, old.Close(t.Context()))
	batch := source.Batch[int]{}
	testkit.Must(t, current.Next(t.Context(), &batch))
	if _, written := f.broker.GroupOffset("copy", "numbers", 0); written || !slices.Equal(batch.Values, span(6, 9)) {
		t.Errorf("got %v, and the old reader's offset written: %v", batch.Values, written)
	}
}
