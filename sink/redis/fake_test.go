//go:build !integration

package redis_test

import (
	"testing"

	"github.com/alicebob/miniredis/v2"
)

func startRedis(t *testing.T) string { return "redis://" + miniredis.RunT(t).Addr() }
