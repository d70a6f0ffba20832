package redis_test

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"net/http/httptest"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/alicebob/miniredis/v2"
	"github.com/alicebob/miniredis/v2/server"
	goredis "github.com/redis/go-redis/v9"
	"go.uber.org/goleak"

	"github.com/sluice/sluice/checkpoint"
	"github.com/sluice/sluice/checkpoint/checkpointtest"
	"github.com/sluice/sluice/checkpoint/redis"
	"github.com/sluice/sluice/internal/testing/testkit"
)

const secret = "hunter2"

var worker = checkpoint.Member{ID: "worker", Token: "token", TTL: time.Hour}

func open(t *testing.T, store checkpoint.Store) checkpoint.Session {
	t.Helper()
	session, err := store.Open(t.Context(), checkpoint.Job{Key: "job"})
	testkit.Must(t, err)
	t.Cleanup(func() { session.Close() })
	return session
}

func acquire(t *testing.T, session checkpoint.Session) checkpoint.Lease {
	t.Helper()
	_, err := session.Renew(t.Context(), worker)
	testkit.Must(t, err)
	lease, _, err := session.Acquire(t.Context(), worker, "task")
	testkit.Must(t, err)
	return lease
}

func numbered(number int64) checkpoint.Checkpoint {
	return checkpoint.Checkpoint{Number: number, Data: fmt.Append(nil, "state ", number)}
}

// kind returns the contract's error that err wraps, or nil for an outage.
func kind(err error) error {
	for _, answer := range []error{checkpoint.ErrConflict, checkpoint.ErrFenced, checkpoint.ErrBehind, checkpoint.ErrDamaged, checkpoint.ErrUnusable} {
		if errors.Is(err, answer) {
			return answer
		}
	}
	return nil
}

func expectError(t *testing.T, err, want error, words string) {
	t.Helper()
	if err == nil || !errors.Is(kind(err), want) || !strings.Contains(err.Error(), words) || strings.Contains(err.Error(), secret) {
		t.Fatalf("got %v; want kind %v, the words %q and no password", err, want, words)
	}
}

func expectRefusal(t *testing.T, store checkpoint.Store, want error, words string) {
	t.Helper()
	_, err := store.Open(t.Context(), checkpoint.Job{Key: "job"})
	expectError(t, err, want, words)
	if strings.Contains(store.String(), secret) {
		t.Fatalf("the store calls itself %s", store)
	}
}

// expectWarning opens the store twice. With no words, it expects silence.
func expectWarning(t *testing.T, store checkpoint.Store, words string) {
	t.Helper()
	var log bytes.Buffer
	for range 2 {
		session, err := store.Open(t.Context(), checkpoint.Job{Key: "job", Logger: slog.New(slog.NewTextHandler(&log, nil))})
		testkit.Must(t, err)
		acquire(t, session)
		testkit.Must(t, session.Close())
	}
	if strings.Count(log.String(), words) != 1 {
		t.Fatalf("the log should say %q once, and is %q", words, &log)
	}
}

// answer makes the server reply to the commands that the function takes.
func answer(m *miniredis.Miniredis, replies map[string]func(*server.Peer, []string)) {
	m.Server().SetPreHook(func(peer *server.Peer, command string, args ...string) bool {
		reply, ok := replies[command]
		if ok {
			reply(peer, args)
		}
		return ok
	})
}

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

func TestConformance(t *testing.T) {
	checkpointtest.Run(t, redis.New("redis://"+miniredis.RunT(t).Addr()+"/3"))
}

func TestFromClientLeavesTheClientOpen(t *testing.T) {
	client := goredis.NewClient(&goredis.Options{Addr: miniredis.RunT(t).Addr()})
	defer client.Close()
	testkit.Must(t, open(t, redis.FromClient(client)).Close())
	testkit.Must(t, client.Ping(t.Context()).Err())
	expectRefusal(t, redis.FromClient(nil), checkpoint.ErrUnusable, "pass a *redis.Client")
}

func TestPresenceFollowsTheServersClock(t *testing.T) {
	m, start := miniredis.RunT(t), time.Unix(1_000_000_000, 0)
	session := open(t, redis.New("redis://"+m.Addr()))
	m.SetTime(start)
	acquire(t, session)
	for _, c := range []struct {
		elapsed time.Duration
		owner   string
	}{{worker.TTL - time.Millisecond, "worker"}, {worker.TTL, ""}} {
		m.SetTime(start.Add(c.elapsed))
		view, err := session.Renew(t.Context(), checkpoint.Member{ID: "other", TTL: time.Second})
		if owner := view.Tasks["task"].Owner; err != nil || owner != c.owner {
			t.Fatalf("after %v the owner is %q (%v), want %q", c.elapsed, owner, err, c.owner)
		}
	}
}

func TestBadURL(t *testing.T) {
	addr := miniredis.RunT(t).Addr()
	for url, words := range map[string]string{
		"":                                "malformed",
		"ADDR":                            "malformed",
		"redis://:hunter2%zz@ADDR":        "percent-encode",
		"redis://ADDR/hunter2@ADDR":       "percent-encode",
		"redis://ADDR#hunter2@ADDR":       "percent-encode",
		"redis://ADDR?hunter2@ADDR":       "percent-encode",
		"redis://ADDR?password=hunter2":   "before the host",
		"http://:hunter2@ADDR":            "must begin with",
		"redis+ring://:hunter2@ADDR":      "must begin with",
		"redis://:hunter2@ADDR/one":       "database number",
		"redis://:hunter2@ADDR?speed=9":   "speed",
		"redis+cluster://:hunter2@ADDR/2": "only database 0",
		"redis+sentinel://:hunter2@ADDR":  "master_name",
		"redis+sentinel://ADDR?master_name=m&route_randomly=true":         "go to the master",
		"redis+sentinel://ADDR?master_name=m&sentinel_password=a&hunter2": "percent-encoded",
	} {
		t.Run(url, func(t *testing.T) {
			expectRefusal(t, redis.New(strings.ReplaceAll(url, "ADDR", addr)), checkpoint.ErrUnusable, words)
		})
	}
}

func TestPasswordStaysSecret(t *testing.T) {
	m := miniredis.RunT(t)
	m.RequireAuth("p@ss/word")
	open(t, redis.New("redis://:p%40ss%2Fword@"+m.Addr()))
	store := redis.New("redis://:" + secret + "@" + m.Addr())
	expectRefusal(t, store, checkpoint.ErrUnusable, "check the user and password")

	echo := func(peer *server.Peer, args []string) { peer.WriteError(fmt.Sprint("ERR what is ", args)) }
	answer(m, map[string]func(*server.Peer, []string){"HELLO": echo, "AUTH": echo})
	expectRefusal(t, store, nil, "***")
}

func TestTLSVerifies(t *testing.T) {
	selfSigned := httptest.NewTLSServer(nil)
	selfSigned.Close()
	m, err := miniredis.RunTLS(selfSigned.TLS)
	testkit.Must(t, err)
	t.Cleanup(m.Close)
	expectRefusal(t, redis.New("rediss://"+m.Addr()), checkpoint.ErrUnusable, "check its certificate")
	acquire(t, open(t, redis.New("rediss://"+m.Addr()+"?skip_verify=true")))
}

func TestServerThatTellsNothing(t *testing.T) {
	expectWarning(t, redis.New("redis://"+miniredis.RunT(t).Addr()), "does not tell its maxmemory-policy")
}

func TestEvictionPolicy(t *testing.T) {
	m := miniredis.RunT(t)
	answer(m, map[string]func(*server.Peer, []string){
		"INFO": func(peer *server.Peer, _ []string) { peer.WriteBulk("# Memory\r\nmaxmemory_policy:allkeys-lfu\r\n") },
	})
	expectRefusal(t, redis.New("redis://"+m.Addr()), checkpoint.ErrUnusable, "set it to noeviction")
}

func TestWriteNeedsEveryReplica(t *testing.T) {
	m := miniredis.RunT(t)
	var online, confirming atomic.Int32
	answer(m, map[string]func(*server.Peer, []string){
		"INFO": func(peer *server.Peer, _ []string) {
			peer.WriteBulk(strings.Repeat("slave0:port=1,state=online,lag=0\r\n", int(online.Load())))
		},
		"WAIT": func(peer *server.Peer, _ []string) { peer.WriteInt(int(confirming.Load())) },
	})
	session := open(t, redis.New("redis://"+m.Addr()))
	lease := acquire(t, session)
	online.Store(2)
	confirming.Store(1)
	expectError(t, session.Commit(t.Context(), lease, numbered(1)), nil, "0 of 2 replicas")
	expectError(t, session.Commit(t.Context(), lease, numbered(1)), nil, "1 of 2 replicas")
	online.Store(1)
	testkit.Must(t, session.Commit(t.Context(), lease, numbered(1)))
}

func TestDamagedKeys(t *testing.T) {
	for name, harm := range map[string]func(m *miniredis.Miniredis, prefix string){
		"checkpoint deleted": func(m *miniredis.Miniredis, prefix string) { m.Del(prefix + "checkpoint:task") },
		"tasks deleted":      func(m *miniredis.Miniredis, prefix string) { m.Del(prefix + "tasks") },
		"newer layout":       func(m *miniredis.Miniredis, prefix string) { m.HSet(prefix+"tasks", "task", "2 1 ab 1 1 0 1 ab ab") },
		"wrong type": func(m *miniredis.Miniredis, prefix string) {
			m.Del(prefix + "checkpoint:task")
			m.HSet(prefix+"checkpoint:task", "a", "b")
		},
	} {
		t.Run(name, func(t *testing.T) {
			m := miniredis.RunT(t)
			session := open(t, redis.New("redis://"+m.Addr()))
			testkit.Must(t, session.Commit(t.Context(), acquire(t, session), numbered(1)))
			// The prefix is part of the stored format.
			const prefix = "sluice:{job-5e8c9902207afaeb}:"
			harm(m, prefix)
			before := m.Dump()
			_, _, err := session.Acquire(t.Context(), worker, "task")
			expectError(t, err, checkpoint.ErrDamaged, prefix)
			if after := m.Dump(); after != before {
				t.Fatalf("the keys changed from\n%s\nto\n%s", before, after)
			}
		})
	}
}

func TestCancelEndsACallThatGetsNoAnswer(t *testing.T) {
	m := miniredis.RunT(t)
	session := open(t, redis.New("redis://"+m.Addr()+"?read_timeout=1h"))
	ctx, cancel := context.WithCancel(t.Context())
	answer(m, map[string]func(*server.Peer, []string){"EVAL": func(*server.Peer, []string) { cancel() }})
	if _, err := session.Load(ctx, "task"); !errors.Is(err, context.Canceled) {
		t.Fatalf("got %v", err)
	}
}
