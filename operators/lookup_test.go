package operators_test

import (
	"context"
	"fmt"
	"sync/atomic"
	"testing"
	"time"

	"github.com/sluice/sluice/internal/testing/testkit"
	"github.com/sluice/sluice/operators"
	"github.com/sluice/sluice/pipelines"
)

func TestLookupRemembersAnswersButNotFailures(t *testing.T) {
	var calls atomic.Int64
	fetch := func(_ context.Context, key string) (int64, bool, error) {
		n := calls.Add(1)
		switch {
		case key == "bad":
			panic("bad key")
		case key == "away" && n < 20:
			return 0, false, fmt.Errorf("the server is %w", operators.ErrUnavailable)
		}
		return n, key != "none", nil
	}
	r := start(t, pipelines.Config{SkipBadRecords: true}, func(in events) pipelines.Stream[operators.Joined[event, int64]] {
		return operators.Lookup(in, "lookup", operators.LookupConfig{CacheSize: 2, Calls: operators.Calls{Retries: 1}}, keyOf, fetch)
	})
	a, none := event{Key: "a"}, event{Key: "none"}
	r.Push(0, a, none, a, none)
	r.want("{{a 0 0} 1 true}", "{{none 0 0} 0 false}", "{{a 0 0} 1 true}", "{{none 0 0} 0 false}")
	r.AdvanceClock(time.Minute)
	r.Push(0, a, event{Key: "bad"}, event{Key: "bad"}, event{Key: "b"}, a, event{Key: "away"})
	r.want("{{a 0 0} 3 true}", "{{b 0 0} 8 true}", "{{a 0 0} 9 true}", "{{away 0 0} 20 true}")
}

func TestAnOutageThatLastsIsNoBadRecord(t *testing.T) {
	r := start(t, pipelines.Config{SkipBadRecords: true}, func(in events) events {
		return operators.AsyncMap(in, "call", operators.Calls{}, func(_ context.Context, e event) (event, error) { return e, operators.ErrUnavailable })
	})
	r.Push(0, event{})
	testkit.WantError(t, r.Err(), "would go on trying for ever")
}
