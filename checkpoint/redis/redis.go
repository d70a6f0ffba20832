// Package redis keeps checkpoints in Redis 5 or later, so that several workers can share a job.
//
// Each call is one Lua script, and presence lapses by the server's clock. A job's keys begin with
// "sluice:{NAME-HASH}:", so they share a cluster slot. None of them expires.
//
// Exactly once holds while Redis keeps what it acknowledged. So Open refuses a server whose
// maxmemory-policy may evict these keys, and warns once of one that does not sync every write or
// will not say. A write returns when every connected replica has it too. Set min-replicas-to-write
// to stop a master that has lost its replicas from going on alone.
//
// A job record, checkpoint or blob may have up to 512 MiB.
package redis

import (
	"context"
	"crypto/sha256"
	"fmt"
	"regexp"
	"sync"
	"time"

	goredis "github.com/redis/go-redis/v9"

	"github.com/sluice/sluice/checkpoint"
	"github.com/sluice/sluice/internal/connector/redisconn"
)

// New returns the store at a URL, which has one of these forms:
//
//	redis://user:password@host:6379/0
//	redis+sentinel://user:password@host:26379/0?master_name=main&addr=host2:26379
//	redis+cluster://user:password@host:6379?addr=host2:6379
//
// With "rediss" for "redis", it uses TLS. The user and password are those of the Redis servers;
// sentinels take the parameters sentinel_username and sentinel_password. Other parameters are those
// of [goredis.ParseURL], such as read_timeout, which is 10s here by default.
func New(url string) checkpoint.Store {
	target, err := redisconn.Parse(url)
	return &store{Target: target, err: err}
}

// FromClient returns the store behind a single, failover or cluster client, which it never closes.
// The client's read timeout must be well above the second for which a write may wait for replicas.
func FromClient(client goredis.UniversalClient) checkpoint.Store {
	s := &store{borrowed: true, Target: redisconn.Target{Name: "redis", Connect: func() goredis.UniversalClient { return client }}}
	switch client := client.(type) {
	case *goredis.Client:
		s.Name, s.Secrets = "redis "+client.Options().Addr, []string{client.Options().Password}
		s.ReadTimeout = client.Options().ReadTimeout
	case *goredis.ClusterClient:
		s.Name, s.Secrets = fmt.Sprint("redis cluster ", client.Options().Addrs), []string{client.Options().Password}
		s.ReadTimeout = client.Options().ReadTimeout
	default:
		s.err = fmt.Errorf("a %T cannot hold checkpoints; pass a *redis.Client or a *redis.ClusterClient", client)
	}
	return s
}

type store struct {
	redisconn.Target
	// borrowed says that the client is the caller's to close.
	borrowed bool
	err      error
	// warned holds the warnings already given.
	warned sync.Map
}

func (s *store) String() string { return s.Name }

// CallTimeout keeps the engine's own bound on a call from undercutting the user's.
func (s *store) CallTimeout() time.Duration { return s.ReadTimeout }

func (s *store) Open(ctx context.Context, job checkpoint.Job) (checkpoint.Session, error) {
	if s.err != nil {
		return nil, fmt.Errorf("%w: %w", checkpoint.ErrUnusable, s.err)
	}
	server := &server{store: s, client: s.Connect(), prefix: keyPrefix(job.Key), log: job.Logger}
	if err := server.onMaster(ctx, server.inspect); err != nil {
		_ = server.close()
		return nil, err
	}
	return session{server}, nil
}

var unfitForKey = regexp.MustCompile(`[^\w.-]+`)

// keyPrefix has the job's name for people to read, and its hash to keep jobs apart.
func keyPrefix(job string) string {
	hash := sha256.Sum256([]byte(job))
	return fmt.Sprintf("sluice:{%.64s-%x}:", unfitForKey.ReplaceAllString(job, "_"), hash[:8])
}
