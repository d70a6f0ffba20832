package redis

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"strings"
	"sync/atomic"
	"time"

	goredis "github.com/redis/go-redis/v9"

	"github.com/sluice/sluice/checkpoint"
	"github.com/sluice/sluice/internal/connector/redisconn"
)

// A server is one session's way to the master that holds its job.
type server struct {
	store    *store
	client   goredis.UniversalClient
	prefix   string
	log      *slog.Logger
	closed   atomic.Bool
	replicas redisconn.Replicas
}

func (s *server) close() error {
	if s.closed.Swap(true) || s.store.borrowed {
		return nil
	}
	// A failover client closes only after a sentinel that it is asking has answered or timed out.
	done := make(chan error, 1)
	go func() { done <- s.client.Close() }()
	select {
	case err := <-done:
		return err
	case <-time.After(100 * time.Millisecond):
		return nil
	}
}

// onMaster runs work against the job's master. go-redis does not interrupt a read when a context is
// cancelled, so work may outlive the call, until its timeout. Use what it made only after success.
func (s *server) onMaster(ctx context.Context, work func(context.Context, *goredis.Client) error) error {
	if s.closed.Load() {
		return fmt.Errorf("%w: the session is closed", checkpoint.ErrUnusable)
	}
	if err := ctx.Err(); err != nil {
		return err
	}
	done := make(chan error, 1)
	go func() { done <- s.route(ctx, work) }()
	select {
	case err := <-done:
		if err == nil || ctx.Err() == nil {
			return s.explain(err)
		}
	case <-ctx.Done():
	}
	return fmt.Errorf("no answer from %s: %w", s.store, ctx.Err())
}

// route finds the master itself, since a cluster client would send WAIT and INFO to any node.
func (s *server) route(ctx context.Context, work func(context.Context, *goredis.Client) error) error {
	cluster, ok := s.client.(*goredis.ClusterClient)
	if !ok {
		return work(ctx, s.client.(*goredis.Client))
	}
	master, err := cluster.MasterForKey(ctx, s.prefix)
	if err == nil {
		err = work(ctx, master)
	}
	if err != nil {
		cluster.ReloadState(ctx)
	}
	return err
}

// explain sorts an error into an answer or an outage, and takes the passwords out of it.
func (s *server) explain(err error) error {
	if err == nil || errors.Is(err, checkpoint.ErrUnusable) {
		return err
	}
	text := s.store.Redact(err)
	says := func(words string) bool { return strings.Contains(err.Error(), words) }
	_, moved := goredis.IsMovedError(err)
	_, isCluster := s.client.(*goredis.ClusterClient)
	unusable := func(advice string) error {
		return fmt.Errorf("%w: %s says %q; %s", checkpoint.ErrUnusable, s.store, text, advice)
	}
	switch {
	case says("SLUICE_UNREADABLE"), says("WRONGTYPE"):
		return fmt.Errorf("%w: the keys %s* in %s are damaged or were written by a newer Sluice; run that release, restore them, or delete them to start afresh",
			checkpoint.ErrDamaged, s.prefix, s.store)
	case redisconn.Advice(err) != "":
		return unusable(redisconn.Advice(err))
	case redisconn.LacksRight(err):
		return unusable("the user needs EVAL, TIME and the hash, string and keyspace commands on the keys sluice:*")
	case moved && !isCluster:
		return unusable("it is part of a cluster, so use redis+cluster://")
	case says("cluster support disabled"):
		return unusable("it is not a cluster, so use redis://")
	}
	return fmt.Errorf("%s: %s", s.store, text)
}

func (s *server) warnOnce(message string) {
	if s.log == nil {
		return
	}
	if _, given := s.store.warned.LoadOrStore(message, true); !given {
		s.log.Warn(message, "store", s.store.Name)
	}
}
