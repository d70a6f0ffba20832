package rocketmq_test

import (
	"sync/atomic"
	"testing"

	"github.com/sluice/sluice/internal/remoting"
	"github.com/sluice/sluice/rocketmq/rocketmqtest"
)

func TestAwaitIndexWaitsForABrokersFirstSample(t *testing.T) {
	w := plainWorld(t, 1)
	queues, err := w.client.Queues(t.Context(), "orders")
	check(t, err)
	var asked atomic.Int64
	w.cluster.Intercept(func(request rocketmqtest.Request) rocketmqtest.Fault {
		if request.Code != remoting.GetBrokerRuntime || asked.Add(1) > 8 {
			return rocketmqtest.Fault{}
		}
		return rocketmqtest.Fail(remoting.SystemError, "java.util.NoSuchElementException, java.base/java.util.LinkedList.getLast(LinkedList.java:261)")
	})
	check(t, w.client.AwaitIndex(t.Context(), queues[0]))
	equal(t, "requests", asked.Load(), 9)
}
