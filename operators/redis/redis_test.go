package redis_test

import (
	"context"
	"errors"
	"maps"
	"testing"

	"github.com/alicebob/miniredis/v2"
	goredis "github.com/redis/go-redis/v9"

	"github.com/sluice/sluice/codec"
	"github.com/sluice/sluice/internal/testing/testkit"
	"github.com/sluice/sluice/operators"
	"github.com/sluice/sluice/operators/redis"
)

type customer struct{ Name string }

// fetches reads one server in both ways.
type fetches struct {
	get  operators.Fetch[string, customer]
	hash operators.Fetch[string, map[string]string]
}

// fill stores a value of each kind. The client does not retry, so that an outage shows at once.
func fill(t *testing.T, addr string) fetches {
	client := goredis.NewClient(&goredis.Options{Addr: addr, ContextTimeoutEnabled: true, MaxRetries: -1, DialerRetries: 1})
	t.Cleanup(func() { client.Close() })
	testkit.Must(t, client.MSet(t.Context(), "c:string", `{"Name":"Ann"}`, "c:torn", `{"Name":`, "c:empty", "", "missing", "{}").Err())
	testkit.Must(t, client.HSet(t.Context(), "c:hash", "name", "Bo", "tier", "gold").Err())
	return fetches{redis.Get(client, "c:", codec.JSON[customer]()), redis.Hash(client, "c:")}
}

func (f fetches) wantValues(t *testing.T) {
	t.Helper()
	if got, found, err := f.get(t.Context(), "string"); got != (customer{"Ann"}) || !found || err != nil {
		t.Errorf("got %v, %v, %v for a string", got, found, err)
	}
	if got, found, err := f.hash(t.Context(), "hash"); !maps.Equal(got, map[string]string{"name": "Bo", "tier": "gold"}) || !found || err != nil {
		t.Errorf("got %v, %v, %v for a hash", got, found, err)
	}
	wantMissing(t, f.get)
	wantMissing(t, f.hash)
}

func wantMissing[V any](t *testing.T, fetch operators.Fetch[string, V]) {
	t.Helper()
	if got, found, err := fetch(t.Context(), "missing"); found || err != nil {
		t.Errorf("got %v, %v, %v for a missing key", got, found, err)
	}
}

func (f fetches) wantBadRecords(t *testing.T) {
	t.Helper()
	wantBadRecord(t, f.get, "hash", "WRONGTYPE")
	wantBadRecord(t, f.hash, "string", "WRONGTYPE")
	wantBadRecord(t, f.get, "torn", "JSON")
	wantBadRecord(t, f.get, "empty", "JSON")
}

func wantBadRecord[V any](t *testing.T, fetch operators.Fetch[string, V], key, reason string) {
	t.Helper()
	_, found, err := fetch(t.Context(), key)
	testkit.WantError(t, err, `"c:`+key+`"`, reason)
	if found || errors.Is(err, operators.ErrUnavailable) {
		t.Errorf("got %v, %v, want the record's fault", found, err)
	}
}

func (f fetches) wantOutage(ctx context.Context, t *testing.T) {
	t.Helper()
	if _, found, err := f.get(ctx, "string"); found || !errors.Is(err, operators.ErrUnavailable) {
		t.Errorf("got %v, %v from Get, want an outage", found, err)
	}
	if _, found, err := f.hash(ctx, "hash"); found || !errors.Is(err, operators.ErrUnavailable) {
		t.Errorf("got %v, %v from Hash, want an outage", found, err)
	}
}

func TestKeysAreFoundUnderTheirPrefixOnly(t *testing.T) {
	fill(t, miniredis.RunT(t).Addr()).wantValues(t)
}

func TestAWrongTypeOrBadValueIsTheRecordsFault(t *testing.T) {
	fill(t, miniredis.RunT(t).Addr()).wantBadRecords(t)
}

func TestAStoppedServerIsAnOutageUntilItReturns(t *testing.T) {
	server := miniredis.RunT(t)
	f := fill(t, server.Addr())
	server.Close()
	f.wantOutage(t.Context(), t)
	testkit.Must(t, server.Restart())
	f.wantValues(t)
}

func TestARefusalIsAnOutage(t *testing.T) {
	server := miniredis.RunT(t)
	f := fill(t, server.Addr())
	for _, refusal := range []string{"LOADING the data set", "NOAUTH Authentication required", "NOPERM no access to the key", "CLUSTERDOWN the cluster is down"} {
		server.SetError(refusal)
		f.wantOutage(t.Context(), t)
	}
}
