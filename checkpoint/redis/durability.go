package redis

import (
	"context"
	"fmt"

	goredis "github.com/redis/go-redis/v9"

	"github.com/sluice/sluice/checkpoint"
)

// inspect checks that the master will keep what it acknowledges.
func (s *server) inspect(ctx context.Context, master *goredis.Client) error {
	// Reading the job tries the credentials, the right to run scripts and the kind of URL.
	if err := master.Eval(ctx, script, s.keys(""), "job").Err(); err != nil {
		return err
	}
	traits, err := s.replicas.Survey(ctx, master)
	switch {
	case err != nil:
		return err
	case traits.Policy == "":
		s.warnOnce("Redis does not tell its maxmemory-policy or its replicas; make sure that it never evicts keys, and allow INFO")
	case traits.Evicts():
		return fmt.Errorf("%w: %s has maxmemory-policy %s, and may evict checkpoints; set it to noeviction", checkpoint.ErrUnusable, s.store, traits.Policy)
	}
	if traits.Fsync == "" {
		s.warnOnce("Redis does not tell whether it syncs every write; if it does not, its crash can lose checkpoints")
	} else if traits.Fsync != "always" {
		s.warnOnce("Redis does not sync every write, so its crash can lose checkpoints; set appendonly yes and appendfsync always")
	}
	return nil
}

// evalReplicated runs the script and waits for the replicas.
func (s *server) evalReplicated(ctx context.Context, master *goredis.Client, keys []string, args []any) ([]string, error) {
	return s.replicas.Eval(ctx, master,
		func(pipe goredis.Pipeliner) *goredis.Cmd { return pipe.Eval(ctx, script, keys, args...) },
		func() { s.warnOnce("Redis has replicas but refuses WAIT, so a failover can lose checkpoints") })
}
