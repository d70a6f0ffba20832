package redisconn

import (
	"testing"

	goredis "github.com/redis/go-redis/v9"

	"github.com/sluice/sluice/internal/testing/testkit"
)

func TestNodesBehindSentinelsMayHaveCertificatesOfTheirOwn(t *testing.T) {
	const base = "rediss+sentinel://localhost:1?master_name=main"
	for query, want := range map[string]string{"": "localhost", "&tls_verify_node_host=false": "localhost", "&tls_verify_node_host=true": ""} {
		target, err := Parse(base + query)
		testkit.Must(t, err)
		client := target.Connect().(*goredis.Client)
		if got := client.Options().TLSConfig.ServerName; got != want {
			t.Errorf("with %q, certificates must name %q, want %q", query, got, want)
		}
		testkit.Must(t, client.Close())
	}
	_, err := Parse(base + "&tls_verify_node_host=perhaps")
	testkit.WantError(t, err, "perhaps")
}
