//go:build integration

package main

import (
	"context"
	"math/rand/v2"
	"os"
	"os/exec"
	"path"
	"path/filepath"
	"regexp"
	"strconv"
	"strings"
	"sync"
	"syscall"
	"testing"
	"time"

	"github.com/sluice/sluice/internal/cli/orders"
	"github.com/sluice/sluice/internal/testing/lab"
	"github.com/sluice/sluice/internal/testing/lab/redislab"
	"github.com/sluice/sluice/internal/testing/testkit"
	"github.com/sluice/sluice/rocketmq"
)

// kills is how often a job is killed on its way through manyOrders.
func kills() int64 { return testkit.Size[int64](8, 20) }

const manyOrders = 2_000_000

var expectedOfMany = sync.OnceValue(func() orders.Answer { return orders.Expected(manyOrders) })

var fillMany sync.Once

// withManyOrders returns the shared cluster, once its topic orders is full.
func withManyOrders(t *testing.T) (*lab.Cluster, *rocketmq.Client) {
	cluster := lab.Shared(t, lab.Options{})
	client := cluster.Client(t)
	fillMany.Do(func() { fill(t, cluster, client, "orders", manyOrders) })
	return cluster, client
}

// fill makes a topic of orders, and returns once all can be read.
func fill(t *testing.T, cluster *lab.Cluster, client *rocketmq.Client, topic string, n int) {
	testkit.Must(t, cluster.CreateTopic(t.Context(), topic, 8/len(cluster.Brokers())))
	stored := func() int64 {
		return sumOverQueues(t, client, topic, func(ctx context.Context, queue rocketmq.Queue) (int64, error) {
			extent, err := client.Range(ctx, queue)
			return extent.Max, err
		})
	}
	testkit.Must(t, orders.Send(t.Context(), client, topic, n))
	testkit.Await(t, "the broker has indexed every order", func() bool { return stored() >= int64(n) })
	if got := stored(); got != int64(n) {
		t.Fatalf("the topic has %d orders, want %d", got, n)
	}
}

func sumOverQueues(t *testing.T, client *rocketmq.Client, topic string, value func(context.Context, rocketmq.Queue) (int64, error)) (sum int64) {
	queues, err := client.Queues(t.Context(), topic)
	testkit.Must(t, err)
	for _, queue := range queues {
		n, err := value(t.Context(), queue)
		testkit.Must(t, err)
		sum += n
	}
	return sum
}

// progress is how many orders the group's checkpoints hold, as the broker shows it.
func progress(t *testing.T, client *rocketmq.Client, group, topic string) int64 {
	return sumOverQueues(t, client, topic, func(ctx context.Context, queue rocketmq.Queue) (int64, error) {
		offset, _, err := client.GroupOffset(ctx, group, queue)
		return max(offset, 0), err
	})
}

// throttle lets a process run for a part of every 100 ms, which stretches a job of seconds over many checkpoints.
func throttle(p *process, part time.Duration) {
	for !p.Ended() {
		_ = p.Signal(syscall.SIGCONT)
		<-time.After(part)
		_ = p.Signal(syscall.SIGSTOP)
		<-time.After(100*time.Millisecond - part)
	}
}

func TestTotalsAreExactThroughKills(t *testing.T) {
	t.Parallel()
	peers := expectedOfMany()
	if want := (orders.Answer{Rows: 199939, Cents: 80110905809, Orders: peers.Orders, Checksum: 429990398778199}); peers != want {
		t.Fatalf("the orders add up to %v, but those of the benchmark peers to %v", peers, want)
	}
	cluster, client := withManyOrders(t)

	testkit.Together(t, map[string]string{"file": "state/totals.db", "redis": redislab.Start(t).URL()}, func(t *testing.T, store string) {
		seed, group := rand.Uint64(), "kills-"+path.Base(t.Name())
		random := rand.New(rand.NewPCG(seed, 0))
		site := newSite(t, "NAMESRV="+cluster.NameServer, "GROUP="+group, "STORE="+store)
		var saved []int64
		part := 5 * time.Millisecond
		hasMoved := func() bool { return saved[len(saved)-1] > saved[kills()/2-1] }
		// A busy machine may need more kills before a later one finds more saved.
		for kill := int64(0); kill < kills() || !hasMoved() && kill < 4*kills(); kill++ {
			p := site.start("run", totalsFile(t))
			// With Redis, the dead worker's lease lapses first.
			testkit.Await(t, "the job has its task", func() bool { return p.stderr.Has("tasks=") || p.Ended() })
			go throttle(p, part)
			select {
			case <-time.After(time.Duration(random.Int64N(int64(3 * time.Second)))):
				p.Kill()
			case <-p.Done:
				t.Fatalf("seed %d: the job ended before kill %d", seed, len(saved)+1)
			}
			saved = append(saved, progress(t, client, group, "orders"))
			// Steering the speed spreads the kills over the input, however fast the machine is.
			if saved[kill] < (kill+1)*70_000 {
				part = min(part*5/4, 30*time.Millisecond)
			} else {
				part = max(part/3, 2*time.Millisecond)
			}
		}
		t.Logf("seed %d: orders saved at each kill: %v", seed, saved)
		if !hasMoved() || saved[len(saved)-1] == manyOrders {
			t.Errorf("the kills did not land in the middle of the work")
		}
		site.start("run", totalsFile(t)).wantExit(t, 0, "msg=finished")
		site.wantAnswer(expectedOfMany())
	})
}

var diffTotal = regexp.MustCompile(`Diff Total: (\d+)`)

func wantLag(t *testing.T, cluster *lab.Cluster, want int, selection ...string) {
	t.Helper()
	report, err := cluster.MQAdmin(t.Context(), append([]string{"consumerProgress"}, selection...)...)
	if match := diffTotal.FindStringSubmatch(report); err != nil || match == nil || match[1] != strconv.Itoa(want) {
		t.Errorf("want a lag of %d, got %v:\n%s", want, err, report)
	}
}

func TestTotalsOnEveryKindOfCluster(t *testing.T) {
	t.Parallel()
	n := testkit.Size(50_000, 200_000)
	clusters := map[string]lab.Options{"4.9.7": {Version: lab.V4}}
	if !testing.Short() { // Other tests run the job on these two.
		clusters["5.5.0"], clusters["managed cloud"] = lab.Options{}, lab.ManagedCloud()
	}
	for name, options := range clusters {
		t.Run(name, func(t *testing.T) {
			cluster := lab.StartFor(t, options)
			config := rocketmq.Config{NameServers: []string{cluster.NameServer}}
			if options.ACL {
				config.NameServers = []string{cluster.ProxyRemoting}
				config.Credentials = cluster.User
			}
			client := testkit.Open(t, rocketmq.NewClient, config)
			fill(t, cluster, client, "orders", n)
			site := newSite(t, "NAMESRV="+config.NameServers[0],
				"ROCKETMQ_ACCESS_KEY="+config.Credentials.AccessKey, "ROCKETMQ_SECRET_KEY="+config.Credentials.SecretKey)
			if options.ACL {
				site.start("run", totalsFile(t)).wantExit(t, exitFailure, "totals", "mqadmin updateSubGroup")
				testkit.Must(t, cluster.CreateGroup(t.Context(), "totals"))
				newSite(t, append(site.env, "ROCKETMQ_SECRET_KEY=wrong")...).start("run", totalsFile(t)).wantExit(t, exitFailure, "secret")
			}
			site.start("run", totalsFile(t)).wantExit(t, 0)
			site.wantAnswer(orders.Expected(n))

			shuffled := newSite(t, append(site.env, "SHUFFLE=topic", "GROUP=shuffled")...)
			if options.ACL {
				testkit.Must(t, cluster.CreateGroup(t.Context(), "shuffled"))
				refused := shuffled.start("run", totalsFile(t))
				refused.wantExit(t, exitFailure, "mqadmin updateTopic")
				topic := regexp.MustCompile(`-t (\S+)`).FindStringSubmatch(refused.stderr.String())[1]
				testkit.Must(t, cluster.CreateTopic(t.Context(), topic, 16))
				testkit.Await(t, "the proxy forgets that the topic was missing", func() bool {
					_, err := client.Queues(t.Context(), topic)
					return err == nil
				})
			}
			shuffled.start("run", totalsFile(t)).wantExit(t, 0)
			shuffled.wantAnswer(orders.Expected(n))

			testkit.Must(t, orders.Send(t.Context(), client, "orders", 300))
			if options.Proxy != lab.NoProxy { // which makes no retry topic, by which mqadmin finds the group's brokers
				wantLag(t, cluster, 300, "-g", "totals", "-t", "orders")
			} else {
				wantLag(t, cluster, 300, "-g", "totals")
			}
		})
	}
}

func TestConsumerProgressFollowsARunningJob(t *testing.T) {
	t.Parallel()
	cluster := lab.StartFor(t, lab.Options{})
	client := cluster.Client(t)
	fill(t, cluster, client, "live", 5000)
	site := newSite(t, "NAMESRV="+cluster.NameServer, "TOPIC=live", "GROUP=live")
	text, err := os.ReadFile(totalsFile(t))
	testkit.Must(t, err)
	testkit.Must(t, os.WriteFile(filepath.Join(site.folder, "live.yaml"), []byte(strings.Replace(string(text), "stop: latest", "", 1)), 0o600))

	p := site.start("run", "live.yaml")
	testkit.Await(t, "the job catches up", func() bool { return progress(t, client, "live", "live") == 5000 })
	wantLag(t, cluster, 0, "-g", "live")
	_, err = cluster.MQAdmin(t.Context(), "resetOffsetByTime", "-g", "live", "-t", "live", "-s", "1000")
	testkit.Must(t, err)
	testkit.Await(t, "the job repairs the reset", func() bool {
		return p.stderr.Has("changed on the broker") && progress(t, client, "live", "live") == 5000
	})
	testkit.Must(t, p.Signal(syscall.SIGSTOP))
	testkit.Must(t, orders.Send(t.Context(), client, "live", 700))
	wantLag(t, cluster, 700, "-g", "live")
	testkit.Must(t, p.Signal(syscall.SIGCONT))
	testkit.Await(t, "the job catches up", func() bool { return progress(t, client, "live", "live") == 5700 })
	testkit.Must(t, p.Signal(os.Interrupt))
	p.wantExit(t, 0, "read=5700")
}

func TestTheGoExampleGivesTheSameRows(t *testing.T) {
	t.Parallel()
	cluster, _ := withManyOrders(t)
	site := newSite(t)
	program := filepath.Join(site.folder, "totals")
	example := exec.CommandContext(t.Context(), program)
	example.Dir, example.Env = site.folder, []string{"NAMESRV=" + cluster.NameServer}
	for _, command := range []*exec.Cmd{exec.CommandContext(t.Context(), "go", "build", "-o", program, "../../examples/totals"), example} {
		if output, err := command.CombinedOutput(); err != nil {
			t.Fatalf("%v: %v\n%s", command, err, output)
		}
	}
	site.wantAnswer(expectedOfMany())
}
