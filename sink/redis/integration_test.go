//go:build integration

package redis_test

import (
	"errors"
	"os"
	"slices"
	"strings"
	"testing"

	"github.com/sluice/sluice/internal/testing/lab/crashes"
	"github.com/sluice/sluice/internal/testing/lab/redislab"
	"github.com/sluice/sluice/internal/testing/testkit"
	"github.com/sluice/sluice/sink"
	"github.com/sluice/sluice/sink/redis"
	"github.com/sluice/sluice/sink/sinktest"
)

func TestMain(m *testing.M) {
	crashes.Main(numbered)
	os.Exit(m.Run())
}

func startRedis(t *testing.T) string { return redislab.Start(t).URL() }

func TestCrashes(t *testing.T) {
	server := redislab.Start(t)
	client := server.Client()
	crashes.Run(t, crashes.Target{Address: server.URL(), Restart: server.Restart, Visible: func() []sinktest.Record { return visible(t, client) }})
}

func wantOutage(t *testing.T, err error, parts ...string) {
	t.Helper()
	testkit.WantError(t, err, parts...)
	if _, refused := errors.AsType[sink.Refusals](err); refused || errors.Is(err, sink.ErrPermanent) {
		t.Errorf("this should be tried again: %v", err)
	}
}

func TestCheck(t *testing.T) {
	server := redislab.Start(t, "--appendonly", "no")
	client, log := server.Client(), new(testkit.Log)
	check := func(config redis.Config) error {
		err := scripted(config).Check(t.Context(), sink.Job{ID: "job", Sink: "out", Logger: log.Logger()})
		if err != nil && strings.Contains(err.Error()+log.String(), "hunter") {
			t.Errorf("the password is in %v or %s", err, log)
		}
		return err
	}
	testkit.Must(t, check(redis.Config{URL: server.URL()}))
	if !strings.Contains(log.String(), "appendfsync always") {
		t.Errorf("no warning of a Redis that does not sync: %s", log)
	}
	want(t, client, "OK", "ACL", "SETUSER", "job", "on", ">hunter2")
	login := redis.Config{URL: "redis://job:hunter2@" + server.Addr()}
	wantPermanent(t, check(redis.Config{URL: "redis://job:hunter3@" + server.Addr()}), "user and password")
	wantPermanent(t, check(login), "ACL SETUSER NAME +eval +type +get +hget +info +wait +@write ~sluice:sink:*")
	want(t, client, "OK", "ACL", "SETUSER", "job", "+eval", "+type", "+get", "+hget", "+info", "+wait", "+@write", "~sluice:sink:*")
	testkit.Must(t, check(login))
	wantPermanent(t, check(redis.Config{URL: server.URL() + "/99"}), "database number")

	client.ConfigSet(t.Context(), "maxmemory-policy", "allkeys-lru")
	wantPermanent(t, check(login), "CONFIG SET maxmemory-policy")
	testkit.Must(t, check(redis.Config{URL: login.URL, AtLeastOnce: true}))

	wantOutage(t, check(redis.Config{URL: server.StartReplica().URL()}), "replica")
	wantPermanent(t, check(redis.Config{URL: redislab.StartCluster(t).Nodes[0].URL()}), "does not support Redis Cluster")
	server.Kill()
	wantOutage(t, check(login), "refused")
}

func TestARightThatIsMissingMidwayRepeatsNothing(t *testing.T) {
	server := redislab.Start(t)
	client, url := server.Client(), "redis://job:pw@"+server.Addr()
	out := output(t, 1, count, func(w *redis.Writes) {
		count(w)
		w.SetScore("ranks", "m", 1)
		count(w)
		w.Delete("ranks")
		count(w)
	})
	want(t, client, "OK", "ACL", "SETUSER", "job", "on", ">pw", "~*", "+@all", "-zadd", "-del")
	for _, command := range []string{"ZADD", "DEL"} {
		wantPermanent(t, open(t, url, 1).Commit(t.Context(), out), command, "ACL SETUSER")
		want(t, client, "OK", "ACL", "SETUSER", "job", "+"+command)
	}
	testkit.Must(t, open(t, url, 1).Commit(t.Context(), out))
	want(t, client, "4", "GET", "count")
}

func TestAFullRedisTakesNothingUntilItHasRoom(t *testing.T) {
	url := startRedis(t)
	client, writer := connect(t, url), open(t, url, 0)
	out := output(t, 1, func(w *redis.Writes) { w.Delete("other") }, count, count)
	client.ConfigSet(t.Context(), "maxmemory", "1")
	wantOutage(t, writer.Commit(t.Context(), out), "OOM")
	want(t, client, "0", "DBSIZE")
	client.ConfigSet(t.Context(), "maxmemory", "0")
	testkit.Must(t, writer.Commit(t.Context(), out))
	want(t, client, "2", "GET", "count")
}

func TestACommitWaitsForTheReplicas(t *testing.T) {
	master := redislab.Start(t)
	replica, writer, out := master.StartReplica(), open(t, master.URL(), 0), output(t, 1, count)
	replica.Freeze()
	for range 2 { // the second finds its marker in place
		wantOutage(t, writer.Commit(t.Context(), out), "0 of 1 replicas")
	}
	replica.Thaw()
	testkit.Await(t, "the commit is confirmed", func() bool { return writer.Commit(t.Context(), out) == nil })
	want(t, replica.Client(), "1", "GET", "count")
}

func TestSentinelsLeadToTheNewMaster(t *testing.T) {
	group := redislab.StartSentinel(t)
	writer := open(t, group.URL(), 0)
	commitAll := func(checkpoint int64) {
		testkit.Await(t, "a master takes the commit", func() bool { return writer.Commit(t.Context(), output(t, checkpoint, count)) == nil })
	}
	commitAll(1)
	group.Master.Kill()
	commitAll(1)
	commitAll(2)
	want(t, group.Replica.Client(), "2", "GET", "count")
}

func TestLostWritesStopTheJob(t *testing.T) {
	url := startRedis(t)
	writer, client := open(t, url, 0), connect(t, url)
	testkit.Must(t, writer.Commit(t.Context(), output(t, 1, count, count)))
	saved, err := writer.Prepare(t.Context(), false)
	testkit.Must(t, err)
	resume := func(config redis.Config) error {
		next, err := scripted(config).Open(t.Context(), taskAt(2), saved.State)
		if err != nil {
			return err
		}
		defer next.Close()
		return next.Commit(t.Context(), output(t, 2, count))
	}
	// Redis has lost the end of the commit, and then all of it.
	client.Set(t.Context(), markerKey, "v1 1 1 0", 0)
	wantPermanent(t, resume(redis.Config{URL: url}), "has lost writes", "sluice reset")
	client.FlushAll(t.Context())
	wantPermanent(t, resume(redis.Config{URL: url}), "has lost writes")
	wantPermanent(t, writer.Commit(t.Context(), output(t, 2, count)), "has lost writes")
	want(t, client, "0", "EXISTS", "count")

	testkit.Must(t, resume(redis.Config{URL: url, AtLeastOnce: true}))
	want(t, client, "1", "GET", "count")
	other := startRedis(t)
	testkit.Must(t, resume(redis.Config{URL: other}))
	want(t, connect(t, other), "1", "GET", "count")
}

func TestTheWidestWriteAndALongStream(t *testing.T) {
	url := startRedis(t)
	add := func(width int) script {
		return func(w *redis.Writes) { w.AddToStream("out", 100, make([]redis.Field, width)...) }
	}
	testkit.Must(t, open(t, url, 0).Commit(t.Context(), output(t, 1, append(slices.Repeat([]script{add(1)}, 2000), add(3000))...)))
	if length := connect(t, url).XLen(t.Context(), "out").Val(); length < 100 || length > 300 {
		t.Errorf("the stream has %d messages, want about 100", length)
	}
}
