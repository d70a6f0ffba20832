//go:build integration

package proxytest_test

import (
	"testing"

	"github.com/sluice/sluice/internal/testing/lab"
	"github.com/sluice/sluice/internal/testing/proxies"
)

func TestBehaviourOfApachesProxy(t *testing.T) {
	checkAll(t, proxies.Apache(t, lab.StartFor(t, lab.Options{Proxy: lab.ClusterProxy, ACL: true})))
}
