package rocketmq

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/sluice/sluice/internal/mq/remoting"
)

const (
	guardInterval = 3 * time.Second
	// claimQueue is a queue that no topic has. All consumers of one kind lock it under that kind's name.
	claimQueue = -1
)

// A kind is a way to consume. A broker refuses no mix of them, although each moves the other's offsets.
type kind string

const (
	pullKind kind = "pull"
	popKind  kind = "pop"
)

// A Guard keeps watch over a consumer group for one consumer. A [PullConsumer] has its own.
type Guard struct {
	client *Client
	kind   kind
	group  string // qualified
	topics []string

	verdict atomic.Pointer[MixError]
	// witness is the site that showed the intruder, and perhaps the only one that can. Checks take turns with it.
	witness Queue
	end     context.CancelFunc
	ended   chan struct{}
	closing sync.Once

	mu      sync.Mutex
	claimed map[Queue]bool
	blind   map[probe]time.Time // when each was last refused
	members map[string]member
	pops    map[popTrail]popSighting
}

// A site is one topic on one broker.
type site struct {
	claim    Queue
	address  string
	viaProxy bool
}

// GuardPop guards a push or simple consumer of the topic, which must start only afterwards. It fails with
// a [*MixError] if the group has a pull consumer, and keeps such consumers of this package out until Close.
// The context bounds only this call.
func (c *Client) GuardPop(ctx context.Context, topic, group string) (*Guard, error) {
	if err := cmp.Or(c.checkTopic(topic), c.checkGroup(group)); err != nil {
		return nil, err
	}
	if _, err := c.freshRoute(ctx, topic); err != nil {
		return nil, err
	}
	g := c.newGuard(popKind, c.qualify(group), []string{topic})
	if err := g.check(ctx, g.sites()); err != nil {
		return nil, errors.Join(err, g.Close())
	}
	g.start(c.lifetime, func() bool { return true })
	return g, nil
}

func (c *Client) newGuard(k kind, group string, topics []string) *Guard {
	return &Guard{
		client: c, kind: k, group: group, topics: topics,
		claimed: map[Queue]bool{}, blind: map[probe]time.Time{}, members: map[string]member{}, pops: map[popTrail]popSighting{},
	}
}

// Err returns a [*MixError] while the group has an intruder, as of a few seconds ago. It does no I/O.
func (g *Guard) Err() error {
	if verdict := g.verdict.Load(); verdict != nil {
		return verdict
	}
	return nil
}

// Close ends the watch and lets the group change its kind. It waits at most a second for brokers.
func (g *Guard) Close() error {
	g.closing.Do(func() {
		if g.end != nil {
			g.end()
			<-g.ended
		}
		// Other consumers of this kind lose the claim too, until their next check. The probes show them meanwhile.
		ctx, cancel := context.WithTimeout(context.Background(), leaveTimeout)
		defer cancel()
		each(slices.Collect(maps.Keys(g.claimed)), func(q Queue) error { return g.release(ctx, q) })
	})
	return nil
}

// start repeats the check. At each intrusion it asks whether to go on.
func (g *Guard) start(lifetime context.Context, goOn func() bool) {
	ctx, end := context.WithCancel(lifetime)
	g.end, g.ended = end, make(chan struct{})
	log := g.client.config.Logger
	go func() {
		defer close(g.ended)
		ticker := time.NewTicker(g.client.guardEvery)
		defer ticker.Stop()
		for {
			select {
			case <-ticker.C:
			case <-ctx.Done():
				return
			}
			// An outage changes no verdict, and the consumer shows it.
			err := g.check(ctx, g.sites())
			mix, mixed := errors.AsType[*MixError](err)
			if mixed && g.verdict.Swap(mix) == nil {
				log.Error("another consumer has intruded on the group", "error", mix)
				if !goOn() {
					return
				}
			} else if err == nil && g.verdict.Swap(nil) != nil {
				log.Info("the intruder has left the group", "group", g.group)
			}
		}
	}()
}

// sites lists the brokers in the order that every consumer claims them in, so that the first settles a race.
func (g *Guard) sites() (sites []site) {
	for _, topic := range g.topics {
		r := g.client.routesOf(topic).latest.Load()
		if r == nil {
			continue
		}
		for _, q := range r.readable {
			if address := r.masters[q.Broker]; q.ID == 0 && address != "" {
				sites = append(sites, site{Queue{topic, q.Broker, claimQueue}, address, r.viaProxy})
			}
		}
	}
	return sites
}

// check returns nil if a broker answered and none showed an intruder. It claims only after
// the probes have passed, so that a consumer which is refused disturbs nobody.
func (g *Guard) check(ctx context.Context, sites []site) error {
	errs := each(sites, func(s site) error { return g.survey(ctx, s) })
	for i := 0; i < len(sites) && !slices.ContainsFunc(errs, isMix); i++ {
		if errs[i] == nil {
			errs[i] = g.claim(ctx, sites[i])
		}
	}
	if i := slices.IndexFunc(errs, isMix); i >= 0 {
		g.witness = sites[i].claim
		return errs[i]
	}
	if i := slices.IndexFunc(sites, func(s site) bool { return s.claim == g.witness }); i >= 0 && errs[i] != nil {
		return errs[i]
	}
	if err := ctx.Err(); err != nil {
		return err
	}
	g.witness = Queue{}
	if !slices.Contains(errs, nil) {
		return fmt.Errorf("no broker answers the guard: %w", cmp.Or(cmp.Or(errs...), errors.New("the topic has no readable queue")))
	}
	for i, err := range errs {
		if err != nil {
			g.cannotSee(probe("consumers at broker "+sites[i].claim.Broker+" while it is away"), err)
		}
	}
	return nil
}

func isMix(err error) bool {
	_, mixed := errors.AsType[*MixError](err)
	return mixed
}

func (g *Guard) claim(ctx context.Context, s site) error {
	return g.try(claimProbe, func() error {
		// Noted first, since a request that is cut short may still arrive. A broker frees only the holder's lock.
		g.mu.Lock()
		g.claimed[s.claim] = true
		g.mu.Unlock()
		locked, err := g.client.askLocks(ctx, remoting.LockQueues, g.group, g.claimant(), []Queue{s.claim})
		if err != nil || locked[s.claim] {
			return err
		}
		other := map[kind]string{pullKind: "a push or simple source of Sluice", popKind: "a pull consumer of Sluice"}[g.kind]
		return g.mix(other, fmt.Sprintf("it holds the claim on topic %s at broker %s", s.claim.Topic, s.claim.Broker), "up to 60 s if it was killed")
	})
}

// release also works while the client is closing, when no new call can be made.
func (g *Guard) release(ctx context.Context, q Queue) error {
	r := g.client.routesOf(q.Topic).latest.Load()
	if r == nil {
		return nil
	}
	conn := g.client.connected(linkKey{address: r.masters[q.Broker]})
	request, err := g.client.lockRequest(remoting.UnlockQueues, g.group, g.claimant(), []Queue{q})
	if conn != nil && err == nil {
		_, err = conn.Call(ctx, request, g.client.config.Timeout)
	}
	return err
}

func (g *Guard) claimant() string { return "mode:" + string(g.kind) }
