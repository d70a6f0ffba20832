package operators

import (
	"cmp"
	"context"
	"errors"
	"sync"
	"time"

	lru "github.com/hashicorp/golang-lru/v2"

	"github.com/sluice/sluice/internal/flow"
	"github.com/sluice/sluice/internal/flow/aggregate"
	"github.com/sluice/sluice/pipelines"
)

// A Fetch finds the value for a key in another system, or says that there is none.
type Fetch[K comparable, V any] func(ctx context.Context, key K) (value V, found bool, err error)

// LookupConfig is the settings of [Lookup]. The zero value is ready to use.
type LookupConfig struct {
	Calls
	// CacheSize is how many keys a worker remembers, 10,000 by default. CacheFor is how long it
	// remembers one, found or not, by the wall clock: a minute by default.
	CacheSize int
	CacheFor  time.Duration
}

// Lookup pairs each record with the value that fetch finds for its key, as [AsyncMap] would, through a
// cache. Records that want one key at once share a call. The cache is not saved in checkpoints.
func Lookup[T any, K comparable, V any](in pipelines.Stream[T], name string, config LookupConfig, key func(T) K, fetch Fetch[K, V]) pipelines.Stream[Joined[T, V]] {
	graph := flow.Stream[T](in).Graph()
	if key == nil || fetch == nil {
		graph.Fail(name, aggregate.ErrNilFunction)
	}
	answers, err := lru.New[K, *answer[V]](cmp.Or(config.CacheSize, 10_000))
	if err != nil || config.CacheFor < 0 {
		graph.Fail(name, errors.New("the size and the time of its cache cannot be negative"))
	}
	cache := &cache[K, V]{fetch: fetch, lasts: cmp.Or(config.CacheFor, time.Minute), answers: answers}
	return addCaller(in, name, config.Calls, func(instance *flow.Instance) remote[T, Joined[T, V]] {
		return remote[T, Joined[T, V]]{
			known: func(value T) (Joined[T, V], bool) {
				if a, ok := answers.Get(key(value)); ok && a.isReady() && instance.Now().Before(a.expires) {
					return Joined[T, V]{value, a.value, a.found}, true
				}
				return Joined[T, V]{}, false
			},
			call: func(ctx context.Context, value T) (Joined[T, V], error) {
				a, err := cache.get(ctx, key(value), instance.Now)
				if err != nil {
					return Joined[T, V]{}, err
				}
				return Joined[T, V]{value, a.value, a.found}, nil
			},
		}
	})
}

type cache[K comparable, V any] struct {
	fetch   Fetch[K, V]
	lasts   time.Duration
	mu      sync.Mutex // makes one step of finding no answer and promising one
	answers *lru.Cache[K, *answer[V]]
}

// An answer's fields may be read once it is ready. One whose fetch failed has expired.
type answer[V any] struct {
	ready   chan struct{}
	value   V
	found   bool
	expires time.Time
}

func (a *answer[V]) isReady() bool {
	select {
	case <-a.ready:
		return true
	default:
		return false
	}
}

func (c *cache[K, V]) get(ctx context.Context, key K, now func() time.Time) (*answer[V], error) {
	a, mine := c.claim(key, now())
	if mine {
		defer close(a.ready)
		return a, c.fill(ctx, key, a, now)
	}
	select {
	case <-a.ready:
	case <-ctx.Done():
	}
	if a.isReady() && !a.expires.IsZero() {
		return a, nil
	}
	// Another record's failure is not this one's, and only fetch can say whether it is an outage.
	a = new(answer[V])
	return a, c.fill(ctx, key, a, now)
}

func (c *cache[K, V]) claim(key K, now time.Time) (a *answer[V], mine bool) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if a, ok := c.answers.Get(key); ok && (!a.isReady() || now.Before(a.expires)) {
		return a, false
	}
	a = &answer[V]{ready: make(chan struct{})}
	c.answers.Add(key, a)
	return a, true
}

func (c *cache[K, V]) fill(ctx context.Context, key K, a *answer[V], now func() time.Time) error {
	value, found, err := c.fetch(ctx, key)
	if err != nil {
		return err
	}
	a.found, a.expires = found, now().Add(c.lasts)
	if found {
		a.value = value
	}
	return nil
}
