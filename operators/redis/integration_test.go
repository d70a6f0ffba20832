//go:build integration

package redis_test

import (
	"context"
	"testing"
	"time"

	"github.com/sluice/sluice/internal/testing/lab/redislab"
)

func TestOnRealRedis(t *testing.T) {
	server := redislab.Start(t)
	f := fill(t, server.Addr())
	f.wantValues(t)
	f.wantBadRecords(t)

	server.Freeze()
	ctx, cancel := context.WithTimeout(t.Context(), 100*time.Millisecond)
	defer cancel()
	f.wantOutage(ctx, t)
	server.Kill()
	f.wantOutage(t.Context(), t)

	server.Restart()
	f.wantValues(t)
}
