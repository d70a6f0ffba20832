//go:build integration && linux

package chaos

import (
	"context"
	"math/rand/v2"
	"slices"
	"strings"
	"syscall"
	"time"

	"github.com/sluice/sluice/internal/testing/testkit"
)

type kind string

const (
	killWorker    kind = "kill"
	freezeWorker  kind = "freeze"
	stopWorker    kind = "stop"
	addWorker     kind = "add"
	cutWorker     kind = "cut"
	restartRedis  kind = "redis"
	restartBroker kind = "broker"
)

var kinds = []kind{killWorker, freezeWorker, stopWorker, addWorker, cutWorker, restartRedis, restartBroker}

// A fault has all its dice rolled beforehand, so that timing cannot change those of the next.
type fault struct {
	kind kind
	// pick chooses among the victims, and anyWorker lets it be one that has no task.
	pick      int
	anyWorker bool
	// length is that of a freeze beyond the lease, or of an outage of Redis.
	length time.Duration
	// pause comes before the next fault.
	pause time.Duration
}

// schedule puts so many faults of each kind in a random order.
func schedule(seed uint64, counts map[kind]int) []fault {
	random := rand.New(rand.NewPCG(seed, seed))
	between := func(low, high time.Duration) time.Duration {
		return low + time.Duration(random.Int64N(int64(high-low)))
	}
	var faults []fault
	for _, k := range kinds {
		for range counts[k] {
			faults = append(faults, fault{k, random.IntN(1000), random.IntN(5) == 0, between(lease/2, 2*lease), between(0, 1600*time.Millisecond)})
		}
	}
	random.Shuffle(len(faults), func(i, j int) { faults[i], faults[j] = faults[j], faults[i] })
	return faults
}

// faultsPerBrokerOutage keeps most faults for a job that is moving.
const faultsPerBrokerOutage = 4

func (r *round) injectAll(faults []fault) {
	sinceBroker := 0
	for _, f := range faults {
		sinceBroker++
		if sinceBroker > faultsPerBrokerOutage {
			r.awaitBroker()
		}
		if f.kind == restartBroker {
			sinceBroker = 0
		}
		r.inject(f)
		r.injected[f.kind]++
		r.pause(f.pause)
	}
	r.awaitBroker()
	r.await("every worker is awake", func() bool {
		return !slices.ContainsFunc(r.workers, func(p *process) bool { return !p.wakes.IsZero() })
	})
}

func (r *round) inject(f fault) {
	switch f.kind {
	case addWorker:
		r.addWorker()
	case killWorker:
		p := r.victim(f)
		p.killed = true
		p.signal(syscall.SIGKILL)
	case stopWorker:
		r.victim(f).stop()
	case freezeWorker:
		p := r.victim(f)
		p.signal(syscall.SIGSTOP)
		p.wakes = time.Now().Add(lease + f.length)
	case cutWorker:
		p := r.victim(f)
		before := strings.Count(p.log.String(), cutNotice)
		r.await("a worker has had connections to cut", func() bool {
			if strings.Count(p.log.String(), cutNotice) > before || p.Ended() {
				return true
			}
			p.signal(syscall.SIGUSR1)
			return false
		})
	case restartRedis:
		r.note("kill Redis")
		began := time.Now()
		r.redis.Kill()
		r.pause(f.length)
		r.redis.Restart()
		r.outages = append(r.outages, span{began, time.Now()})
		r.note("Redis is back")
	case restartBroker:
		r.awaitBroker()
		brokers := r.cluster.Brokers()
		broker := brokers[f.pick%len(brokers)]
		r.note("restart %s", broker.Name)
		// It is a clean restart, since a broker that is killed may lose what it acknowledged.
		r.restartBegan = time.Now()
		r.restart = testkit.Start(r.t, func(ctx context.Context) error { return broker.Restart(ctx) })
	}
}

// victim waits for a worker that has started and is awake, and prefers those with tasks.
func (r *round) victim(f fault) *process {
	var able []*process
	r.await("a worker is awake and has a task", func() bool {
		able = slices.DeleteFunc(slices.Clone(r.workers), func(p *process) bool {
			return !p.stays() || !p.wakes.IsZero() || !p.hasStarted()
		})
		busy := slices.DeleteFunc(slices.Clone(able), func(p *process) bool { return !p.hasTasks() })
		// In an outage, a worker that is stopping may keep every task for a long time.
		if !f.anyWorker && (len(busy) > 0 || r.restart == nil) {
			able = busy
		}
		return len(able) > 0
	})
	p := able[f.pick%len(able)]
	r.note("%s worker %d", f.kind, p.Pid)
	return p
}

func (r *round) awaitBroker() {
	if r.restart == nil {
		return
	}
	for !r.restart.Ended() { // the lab bounds the wait
		r.pause(100 * time.Millisecond)
	}
	testkit.Must(r.t, r.restart.Wait())
	r.outages, r.restart = append(r.outages, span{r.restartBegan, time.Now()}), nil
	r.note("the broker is back")
}
