// Package redis writes records to Redis 5 or later, exactly once.
//
// Each record becomes any number of [Writes]. A script writes up to a thousand records together with
// a marker of how far the task has come, so a repeated commit adds nothing.
// A record that would fail, as on a key of the wrong type, is refused whole.
//
// Redis Cluster is not supported, since a script there cannot write a marker and keys of other slots.
package redis

import (
	"context"
	"errors"
	"fmt"
	"net/url"
	"sync"

	goredis "github.com/redis/go-redis/v9"

	"github.com/sluice/sluice/internal/connector/redisconn"
	"github.com/sluice/sluice/sink"
	"github.com/sluice/sluice/sink/internal/refcount"
)

// Config says which Redis to write to.
type Config struct {
	// URL has one of these forms, with "rediss" for TLS:
	//
	//	redis://user:password@host:6379/0
	//	redis+sentinel://user:password@host:26379/0?master_name=main&addr=host2:26379
	//
	// Sentinels take the parameters sentinel_username and sentinel_password. Other parameters are
	// those of [goredis.ParseURL], such as read_timeout, which is 10s here by default.
	URL string
	// AtLeastOnce does without markers, and so accepts a Redis that evicts keys. A crash may then repeat writes.
	AtLeastOnce bool
}

// New returns a sink that calls write for each record, concurrently. An error marks the record as bad.
func New[T any](config Config, write func(value T, to *Writes) error) sink.Sink[T] {
	s := &server{marked: !config.AtLeastOnce}
	s.Target, s.err = redisconn.Parse(config.URL)
	switch {
	case s.err != nil:
	case s.Cluster:
		s.err = errCluster
	case write == nil:
		s.err = errors.New("the Redis sink needs a function that says what to write")
	}
	return typed[T]{s, write}
}

var errCluster = errors.New("the Redis sink does not support Redis Cluster, where no script can write a marker and keys of other slots; use one master, with or without sentinels")

type typed[T any] struct {
	*server
	write func(T, *Writes) error
}

var idleWrites = sync.Pool{New: func() any { return new(Writes) }}

func (s typed[T]) Encode(dst []byte, value T) ([]byte, error) {
	w := idleWrites.Get().(*Writes)
	defer idleWrites.Put(w)
	w.begin(dst)
	err := s.write(value, w)
	record, endErr := w.end(len(dst))
	if err = errors.Join(err, endErr); err != nil {
		return dst, err
	}
	return record, nil
}

// A server is the part of a sink that does not depend on the type of its records.
type server struct {
	redisconn.Target
	err      error
	marked   bool
	client   refcount.Value[*goredis.Client]
	replicas redisconn.Replicas
	warned   sync.Map
}

func (s *server) Describe() (sink.Info, error) {
	return sink.Info{Kind: "redis", Target: s.Name, ExactlyOnce: s.marked, Timeout: s.ReadTimeout}, s.err
}

func (s *server) marks(job sink.Job) bool { return s.marked && !job.AtLeastOnce }

func (s *server) connect() (*goredis.Client, func(), error) {
	return s.client.Acquire(func() (*goredis.Client, error) {
		if s.err != nil {
			return nil, fmt.Errorf("%w: %w", sink.ErrPermanent, s.err)
		}
		return s.Connect().(*goredis.Client), nil
	}, func(client *goredis.Client) { _ = client.Close() })
}

const markerPrefix = "sluice:sink:"

func markerKey(job sink.Job, task string) string {
	return markerPrefix + job.ID + ":" + url.QueryEscape(job.Sink) + ":" + url.QueryEscape(task)
}

// probe uses the commands that every commit needs, and leaves nothing behind.
const probe = `redis.call('TYPE', KEYS[1]) redis.call('GET', KEYS[1]) return redis.call('SET', KEYS[1], '', 'PX', 1)`

func (s *server) Check(ctx context.Context, job sink.Job) error {
	client, release, err := s.connect()
	if err != nil {
		return err
	}
	defer release()
	traits, err := s.replicas.Survey(ctx, client)
	switch {
	case err != nil:
		return s.explain(err)
	case traits.Cluster:
		return fmt.Errorf("%w: %s is part of a cluster: %w", sink.ErrPermanent, s.Name, errCluster)
	case !s.marks(job):
		return s.explain(client.Eval(ctx, "return 1", nil).Err())
	case traits.Evicts():
		return fmt.Errorf("%w: %s has maxmemory-policy %s, so it may evict the marker that stops repeats; run CONFIG SET maxmemory-policy noeviction (or volatile-lru), or choose at-least-once delivery for the sink",
			sink.ErrPermanent, s.Name, traits.Policy)
	}
	if err := client.Eval(ctx, probe, []string{markerKey(job, "")}).Err(); err != nil {
		return s.explain(err)
	}
	if traits.Policy == "" {
		s.warnOnce(job, "Redis does not tell its maxmemory-policy or its replicas; make sure that it evicts no key that lacks an expiry, and allow INFO")
	}
	if traits.Fsync != "always" {
		s.warnOnce(job, "Redis is not known to sync every write, so its crash may lose output and stop the job; set appendonly yes and appendfsync always")
	}
	return nil
}

func (s *server) warnOnce(job sink.Job, message string) {
	if _, given := s.warned.LoadOrStore(message, true); !given && job.Logger != nil {
		job.Logger.Warn(message, "target", s.Name)
	}
}

// explain sorts an error into a fault of the set-up or an outage, and takes the passwords out of it.
func (s *server) explain(err error) error {
	if err == nil {
		return nil
	}
	if errors.Is(err, context.Canceled) {
		return fmt.Errorf("%s: %w", s.Name, context.Canceled)
	}
	advice := redisconn.Advice(err)
	_, moved := goredis.IsMovedError(err)
	switch {
	case advice != "":
	case redisconn.LacksRight(err):
		advice = "run ACL SETUSER NAME +eval +type +get +hget +info +wait +@write ~" + markerPrefix + "* and add ~PATTERN for the keys that the job writes"
	case moved, goredis.HasErrorPrefix(err, "CROSSSLOT"):
		advice = errCluster.Error()
	default:
		return fmt.Errorf("%s: %s", s.Name, s.Redact(err))
	}
	return fmt.Errorf("%w: %s says %q; %s", sink.ErrPermanent, s.Name, s.Redact(err), advice)
}
