//go:build integration

package main

import (
	"cmp"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/sluice/sluice/internal/cli/orders"
	"github.com/sluice/sluice/internal/testing/lab"
	"github.com/sluice/sluice/internal/testing/testkit"
	"github.com/sluice/sluice/rocketmq"
)

func TestTotalsWithACLAndTLS(t *testing.T) {
	t.Parallel()
	n := testkit.Size(50_000, 200_000)
	v5 := cmp.Or(os.Getenv("LAB_VERSION"), lab.V5)
	cloud := lab.ManagedCloud()
	cloud.Version, cloud.TLS = v5, true
	clusters := map[string]lab.Options{v5: {Version: v5, ACL: true, ClientCertificates: true}, v5 + " proxied": cloud}
	if !testing.Short() {
		clusters[lab.V4] = lab.Options{Version: lab.V4, ACL: true, ClientCertificates: true}
	}
	for name, options := range clusters {
		t.Run(name, func(t *testing.T) {
			cluster := lab.StartFor(t, options)
			address := cmp.Or(cluster.ProxyRemoting, cluster.NameServer)
			login := cluster.User
			fill(t, cluster, testkit.Open(t, rocketmq.NewClient, rocketmq.Config{NameServers: []string{address}, Credentials: login, TLS: cluster.Certificates.ClientTLS()}), "orders", n)
			testkit.Must(t, cluster.CreateGroup(t.Context(), "totals"))
			env := []string{"NAMESRV=" + address, "ROCKETMQ_ACCESS_KEY=" + login.AccessKey, "ROCKETMQ_SECRET_KEY=" + login.SecretKey}

			// The servers accept plaintext too, so only a refusal shows that the job uses TLS.
			strangers, err := lab.NewCertificates()
			testkit.Must(t, err)
			distrusting := startWithTLS(newSite(t, env...), strangers)
			testkit.Await(t, "the job refuses the server", func() bool { return distrusting.stderr.Has("unknown authority") })
			distrusting.Kill()

			site := newSite(t, env...)
			startWithTLS(site, cluster.Certificates).wantExit(t, 0)
			site.wantAnswer(orders.Expected(n))
		})
	}
}

func startWithTLS(s *site, certificates *lab.Certificates) *process {
	text, err := os.ReadFile(totalsFile(s.t))
	testkit.Must(s.t, err)
	for name, data := range map[string][]byte{
		"job.yaml":   []byte(strings.Replace(string(text), "  pull:\n", "  pull:\n    tls: {ca: ca.pem, cert: client.pem, key: client.key}\n", 1)),
		"ca.pem":     certificates.Authority,
		"client.pem": certificates.Client.Certificate,
		"client.key": certificates.Client.Key,
	} {
		testkit.Must(s.t, os.WriteFile(filepath.Join(s.folder, name), data, 0o600))
	}
	return s.start("run", "job.yaml")
}
