//go:build integration

package consumers

import (
	"testing"

	"github.com/sluice/sluice/internal/testing/lab"
	"github.com/sluice/sluice/internal/testing/proxies"
	"github.com/sluice/sluice/internal/testing/testkit"
)

func TestNothingIsLostOnRocketMQThroughAKill(t *testing.T) {
	s := newSite(t, proxies.Apache(t, lab.StartFor(t, lab.Options{Proxy: lab.ClusterProxy})))
	s.run(t, func(outs map[string]*testkit.Log) {
		s.send(t, 3000)
		for _, name := range []string{"push", "simple"} {
			process := s.start(t, name, outs[name])
			testkit.Await(t, name+" has begun", func() bool { return outs[name].Has("order-") })
			process.Kill()
			if distinctOrders(outs[name]) == s.sent {
				t.Fatal("the kill came too late")
			}
		}
	})
}
