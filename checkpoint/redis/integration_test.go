//go:build integration

package redis_test

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"testing"
	"time"

	goredis "github.com/redis/go-redis/v9"

	"github.com/sluice/sluice/checkpoint"
	"github.com/sluice/sluice/checkpoint/checkpointtest"
	"github.com/sluice/sluice/checkpoint/redis"
	"github.com/sluice/sluice/internal/testing/lab/redislab"
	"github.com/sluice/sluice/internal/testing/testkit"
)

// persist repeats a commit through an outage, as the engine does.
func persist(t *testing.T, session checkpoint.Session, lease checkpoint.Lease, number int64) error {
	t.Helper()
	var err error
	testkit.Await(t, "an answer to the commit", func() bool {
		ctx, cancel := context.WithTimeout(t.Context(), 3*time.Second)
		defer cancel()
		err = session.Commit(ctx, lease, numbered(number))
		return err == nil || kind(err) != nil
	})
	return err
}

func expectStored(t *testing.T, session checkpoint.Session, number int64) {
	t.Helper()
	got, err := session.Load(t.Context(), "task")
	if err != nil || got.Number != number || string(got.Data) != string(numbered(number).Data) {
		t.Fatalf("got checkpoint %d %q (%v), want %d", got.Number, got.Data, err, number)
	}
}

func TestRealSingle(t *testing.T) {
	server := redislab.Start(t)
	store := redis.New(server.URL())
	checkpointtest.Run(t, store)

	session := open(t, store)
	lease := acquire(t, session)
	testkit.Must(t, session.Commit(t.Context(), lease, numbered(1)))
	server.Kill()
	expectError(t, session.Commit(t.Context(), lease, numbered(2)), nil, server.Addr())
	server.Restart()
	testkit.Must(t, persist(t, session, lease, 2))

	server.Wipe()
	server.Restart()
	expectError(t, persist(t, session, lease, 3), checkpoint.ErrBehind, "no record of the lease")
}

func TestRealSentinelFailover(t *testing.T) {
	group := redislab.StartSentinel(t)
	store := redis.New(group.URL())
	checkpointtest.Run(t, store)

	session := open(t, store)
	lease := acquire(t, session)
	testkit.Must(t, session.Commit(t.Context(), lease, numbered(1)))
	group.Master.Kill()
	testkit.Must(t, persist(t, session, lease, 2))
	expectStored(t, open(t, redis.New(group.Replica.URL())), 2)
}

func TestRealSentinelPasswords(t *testing.T) {
	group := redislab.StartSentinel(t)
	testkit.Must(t, group.Master.Client().ConfigSet(t.Context(), "requirepass", "for-redis").Err())
	testkit.Must(t, group.Watcher.Client().Do(t.Context(), "acl", "setuser", "default", "resetpass", ">for-sentinel").Err())
	url := func(redisPassword, sentinelPassword string) string {
		return strings.Replace(group.URL(), "://", "://:"+redisPassword+"@", 1) + "&sentinel_password=" + sentinelPassword
	}
	open(t, redis.New(url("for-redis", "for-sentinel")))
	expectRefusal(t, redis.New(url(secret, "for-sentinel")), checkpoint.ErrUnusable, "password")
	expectRefusal(t, redis.New(url("for-redis", secret)), checkpoint.ErrUnusable, "password")
}

func TestRealCluster(t *testing.T) {
	cluster := redislab.StartCluster(t)
	store := redis.New(cluster.URL())
	checkpointtest.Run(t, store)
	client := goredis.NewClusterClient(&goredis.ClusterOptions{Addrs: []string{cluster.Nodes[0].Addr()}})
	defer client.Close()
	t.Run("FromClient", func(t *testing.T) { checkpointtest.Run(t, redis.FromClient(client)) })

	session := open(t, store)
	lease := acquire(t, session)
	testkit.Must(t, session.Commit(t.Context(), lease, numbered(1)))
	var from, to *redislab.Server
	var keys []string
	for _, node := range cluster.Nodes {
		if found := node.Client().Keys(t.Context(), "sluice:{job-*").Val(); len(found) > 0 {
			from, keys = node, found
		} else {
			to = node
		}
	}
	expectRefusal(t, redis.New(to.URL()), checkpoint.ErrUnusable, "use redis+cluster://")

	// While the job's slot moves, its keys are on the other node. That must not read as an empty store.
	ctx, source, target := t.Context(), from.Client(), to.Client()
	slot := source.ClusterKeySlot(ctx, keys[0]).Val()
	sourceID, targetID := source.ClusterMyID(ctx).Val(), target.ClusterMyID(ctx).Val()
	testkit.Must(t, target.Do(ctx, "cluster", "setslot", slot, "importing", sourceID).Err())
	testkit.Must(t, source.Do(ctx, "cluster", "setslot", slot, "migrating", targetID).Err())
	host, port, _ := strings.Cut(to.Addr(), ":")
	for _, key := range keys {
		testkit.Must(t, source.Migrate(ctx, host, port, key, 0, 10*time.Second).Err())
		expectError(t, session.Commit(ctx, lease, numbered(2)), nil, "")
	}
	testkit.Must(t, target.Do(ctx, "cluster", "setslot", slot, "node", targetID).Err())
	testkit.Must(t, source.Do(ctx, "cluster", "setslot", slot, "node", targetID).Err())
	testkit.Must(t, persist(t, session, lease, 2))
	expectStored(t, open(t, redis.New(to.URL())), 2)
}

func TestRealReplicas(t *testing.T) {
	master := redislab.Start(t)
	replica := master.StartReplica()
	expectRefusal(t, redis.New(replica.URL()), nil, "it is a replica")
	session := open(t, redis.New(master.URL()))
	lease := acquire(t, session)

	replica.Freeze()
	for range 2 { // the repeat must wait as well
		expectError(t, session.Commit(t.Context(), lease, numbered(1)), nil, "0 of 1 replicas")
	}
	_, err := session.Renew(t.Context(), worker)
	testkit.Must(t, err)
	replica.Thaw()
	testkit.Must(t, persist(t, session, lease, 1))
	replica.Kill()
	testkit.Must(t, persist(t, session, lease, 2))

	master.StartReplica()
	testkit.Must(t, master.Client().Do(t.Context(), "acl", "setuser", "default", "-wait").Err())
	expectWarning(t, redis.New(master.URL()), "refuses WAIT")
}

func TestRealFrozenServer(t *testing.T) {
	server := redislab.Start(t)
	client := goredis.NewClient(&goredis.Options{Addr: server.Addr(), ReadTimeout: time.Hour})
	defer client.Close()
	store := redis.FromClient(client)
	session := open(t, store)
	lease := acquire(t, session)

	server.Freeze()
	ctx, cancel := context.WithTimeout(t.Context(), 100*time.Millisecond)
	defer cancel()
	if err := session.Commit(ctx, lease, numbered(1)); !errors.Is(err, context.DeadlineExceeded) {
		t.Fatalf("Commit gave %v", err)
	}
	for _, url := range []string{server.URL() + "?", "redis+cluster://" + server.Addr() + "?", "redis+sentinel://" + server.Addr() + "?master_name=m&"} {
		ctx, cancel := context.WithCancel(t.Context())
		time.AfterFunc(100*time.Millisecond, cancel)
		if _, err := redis.New(url+"read_timeout=1h&dial_timeout=1h").Open(ctx, checkpoint.Job{Key: "job"}); !errors.Is(err, context.Canceled) {
			t.Fatalf("Open of %s gave %v", url, err)
		}
	}
	server.Thaw()
	testkit.Must(t, persist(t, session, lease, 1))
	expectStored(t, session, 1)
}

func TestRealWarnings(t *testing.T) {
	for _, c := range []struct {
		args  []string
		words string
	}{
		{[]string{"--maxmemory-policy", "volatile-lru"}, ""},
		{[]string{"--appendonly", "no"}, "does not sync"},
		{[]string{"--appendfsync", "everysec"}, "does not sync"},
		{[]string{"--rename-command", "CONFIG", ""}, "does not tell whether it syncs"},
		{[]string{"--user", "default", "on", "nopass", "~sluice:*", "+@all", "-@dangerous"}, "allow INFO"},
	} {
		t.Run(fmt.Sprint(c.args), func(t *testing.T) { expectWarning(t, redis.New(redislab.Start(t, c.args...).URL()), c.words) })
	}
}

func TestRealRefusals(t *testing.T) {
	for _, c := range []struct {
		args       []string
		url, words string
	}{
		{[]string{"--maxmemory-policy", "allkeys-lru", "--rename-command", "CONFIG", ""}, "redis://ADDR", "set it to noeviction"},
		{[]string{"--requirepass", "right"}, "redis://:hunter2@ADDR", "check the user and password"},
		{[]string{"--requirepass", "right"}, "redis://ADDR", "check the user and password"},
		{[]string{"--user", "default", "on", "nopass", "~other:*", "+@all"}, "redis://ADDR", "on the keys sluice:*"},
		{[]string{"--user", "default", "on", "nopass", "~*", "+@all", "-@hash"}, "redis://ADDR", "on the keys sluice:*"},
		{nil, "redis://ADDR/99", "database number"},
		{nil, "redis+cluster://ADDR", "not a cluster"},
	} {
		t.Run(fmt.Sprint(c.args, c.url), func(t *testing.T) {
			url := strings.Replace(c.url, "ADDR", redislab.Start(t, c.args...).Addr(), 1)
			expectRefusal(t, redis.New(url), checkpoint.ErrUnusable, c.words)
		})
	}
}

func TestRealFullServerIsAnOutage(t *testing.T) {
	server := redislab.Start(t)
	session := open(t, redis.New(server.URL()))
	lease := acquire(t, session)
	testkit.Must(t, session.Commit(t.Context(), lease, numbered(1)))
	testkit.Must(t, server.Client().ConfigSet(t.Context(), "maxmemory", "1").Err())
	expectError(t, session.Commit(t.Context(), lease, numbered(2)), nil, "maxmemory")
	expectStored(t, session, 1)
	testkit.Must(t, server.Client().ConfigSet(t.Context(), "maxmemory", "0").Err())
	testkit.Must(t, session.Commit(t.Context(), lease, numbered(2)))
}

func TestRealDemotedMasterIsAnOutage(t *testing.T) {
	old, promoted := redislab.Start(t), redislab.Start(t)
	session := open(t, redis.New(old.URL()))
	lease := acquire(t, session)
	client := old.Client()
	host, port, _ := strings.Cut(promoted.Addr(), ":")
	testkit.Must(t, client.Do(t.Context(), "replicaof", host, port).Err())
	testkit.Await(t, "the replica to drop its keys", func() bool {
		keys, err := client.DBSize(t.Context()).Result()
		return err == nil && keys == 0
	})
	expectError(t, session.Commit(t.Context(), lease, numbered(1)), nil, "it is a replica")
}
