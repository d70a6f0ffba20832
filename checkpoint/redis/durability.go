package redis

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"time"

	goredis "github.com/redis/go-redis/v9"

	"github.com/sluice/sluice/checkpoint"
)

// replicaPatience is how long one try waits for the replicas.
const replicaPatience = time.Second

// errReplica is an outage, since an address may lead to a replica while a failover is under way.
var errReplica = errors.New("it is a replica; name the master, or use redis+sentinel:// to follow it")

// inspect checks that the master will keep what it acknowledges. It prefers INFO to CONFIG, which
// managed services refuse.
func (s *server) inspect(ctx context.Context, master *goredis.Client) error {
	// Reading the job tries the credentials, the right to run scripts and the kind of URL.
	if err := master.Eval(ctx, script, s.keys(""), "job").Err(); err != nil {
		return err
	}
	info, err := master.Info(ctx).Result()
	if err != nil && !refused(err) {
		return err
	}
	config, err := master.ConfigGet(ctx, "appendfsync").Result()
	if err != nil && !refused(err) {
		return err
	}

	if infoField(info, "role") == "slave" {
		return errReplica
	}
	// The volatile policies evict only keys that expire.
	switch policy := infoField(info, "maxmemory_policy"); {
	case policy == "":
		s.warnOnce("Redis does not tell its maxmemory-policy or its replicas; make sure that it never evicts keys, and allow INFO")
	case policy != "noeviction" && !strings.HasPrefix(policy, "volatile-"):
		return fmt.Errorf("%w: %s has maxmemory-policy %s, and may evict checkpoints; set it to noeviction", checkpoint.ErrUnusable, s.store, policy)
	}
	switch fsync := config["appendfsync"]; {
	case infoField(info, "aof_enabled") == "0", fsync != "" && fsync != "always":
		s.warnOnce("Redis does not sync every write, so its crash can lose checkpoints; set appendonly yes and appendfsync always")
	case fsync == "":
		s.warnOnce("Redis does not tell whether it syncs every write; if it does not, its crash can lose checkpoints")
	}
	s.replicas.Store(onlineReplicas(info))
	return nil
}

// evalReplicated runs the script and waits for the replicas. WAIT speaks only for its own
// connection, hence the pipeline. The replicas are counted after it, so one that has died is not
// waited for again, and one that has just joined fails the call once.
func (s *server) evalReplicated(ctx context.Context, master *goredis.Client, keys []string, args []any) ([]string, error) {
	pipe := master.Pipeline()
	eval := pipe.Eval(ctx, script, keys, args...)
	var wait *goredis.Cmd
	if expected := s.replicas.Load(); expected > 0 {
		wait = pipe.Do(ctx, "WAIT", expected, replicaPatience.Milliseconds())
	}
	info := pipe.Info(ctx, "replication")
	_, _ = pipe.Exec(ctx) // each command has its own error

	reply, err := eval.StringSlice()
	switch {
	case err != nil:
		return nil, err
	case info.Err() != nil && !refused(info.Err()):
		return nil, info.Err()
	case infoField(info.Val(), "role") == "slave": // whose refusal may rest on stale data
		return nil, errReplica
	case reply[0] != "ok":
		return reply, nil
	}
	var confirmed int64
	if wait != nil {
		confirmed, err = wait.Int64()
		if refused(err) {
			s.warnOnce("Redis has replicas but refuses WAIT, so a failover can lose checkpoints")
			return reply, nil
		}
		if err != nil {
			return nil, err
		}
	}
	online := onlineReplicas(info.Val())
	s.replicas.Store(online)
	if confirmed < online {
		return nil, fmt.Errorf("only %d of %d replicas have confirmed the write", confirmed, online)
	}
	return reply, nil
}

// refused tells a command that is not on offer from one that failed this time.
func refused(err error) bool {
	return err != nil && (goredis.IsPermissionError(err) || strings.HasPrefix(err.Error(), "ERR ") || strings.Contains(err.Error(), "not supported"))
}

func infoField(info, name string) string {
	_, rest, _ := strings.Cut(info, "\n"+name+":")
	value, _, _ := strings.Cut(rest, "\n")
	return strings.TrimSpace(value)
}

func onlineReplicas(info string) int64 { return int64(strings.Count(info, ",state=online")) }
