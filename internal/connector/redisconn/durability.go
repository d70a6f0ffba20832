package redisconn

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"sync/atomic"
	"time"

	goredis "github.com/redis/go-redis/v9"
)

// replicaPatience is how long one try waits for the replicas.
const replicaPatience = time.Second

// errReplica is an outage, since an address may lead to a replica while a failover is under way.
var errReplica = errors.New("it is a replica; name the master, or use redis+sentinel:// to follow it")

// Traits are what a master tells of itself. A setting that it does not tell is empty.
type Traits struct {
	// Policy is maxmemory-policy, and Fsync is appendfsync, or "no" with no append-only file.
	Policy, Fsync string
	Cluster       bool
}

// Evicts says that keys with no expiry may be evicted, which the volatile policies never do.
func (t Traits) Evicts() bool {
	return t.Policy != "" && t.Policy != "noeviction" && !strings.HasPrefix(t.Policy, "volatile-")
}

// Replicas remembers how many a master had when it was last asked.
type Replicas struct{ online atomic.Int64 }

// Survey asks a master how it keeps its data. It prefers INFO to CONFIG, which managed services refuse.
func (r *Replicas) Survey(ctx context.Context, master *goredis.Client) (Traits, error) {
	info, err := master.Info(ctx).Result()
	if err != nil && !refused(err) {
		return Traits{}, err
	}
	config, err := master.ConfigGet(ctx, "appendfsync").Result()
	if err != nil && !refused(err) {
		return Traits{}, err
	}
	if infoField(info, "role") == "slave" {
		return Traits{}, errReplica
	}
	r.online.Store(onlineReplicas(info))
	traits := Traits{Policy: infoField(info, "maxmemory_policy"), Fsync: config["appendfsync"], Cluster: infoField(info, "cluster_enabled") == "1"}
	if infoField(info, "aof_enabled") == "0" {
		traits.Fsync = "no"
	}
	return traits, nil
}

// Eval runs a script whose reply is a list of strings, and waits for the replicas if the first is "ok".
// It calls unconfirmed if the server has replicas but does not let it wait.
//
// WAIT speaks only for its own connection, hence the pipeline. The replicas are counted after it, so
// one that has died is not waited for again, and one that has just joined fails the call once.
func (r *Replicas) Eval(ctx context.Context, master *goredis.Client, queue func(goredis.Pipeliner) *goredis.Cmd, unconfirmed func()) ([]string, error) {
	pipe := master.Pipeline()
	eval := queue(pipe)
	var wait *goredis.Cmd
	if expected := r.online.Load(); expected > 0 {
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
			unconfirmed()
			return reply, nil
		}
		if err != nil {
			return nil, err
		}
	}
	online := onlineReplicas(info.Val())
	r.online.Store(online)
	if confirmed < online {
		return nil, fmt.Errorf("only %d of %d replicas have confirmed the write", confirmed, online)
	}
	return reply, nil
}

func infoField(info, name string) string {
	_, rest, _ := strings.Cut(info, "\n"+name+":")
	value, _, _ := strings.Cut(rest, "\n")
	return strings.TrimSpace(value)
}

func onlineReplicas(info string) int64 { return int64(strings.Count(info, ",state=online")) }
