package rocketmq_test

import (
	"sync/atomic"
	"testing"

	"github.com/sluice/sluice/internal/mq/remoting"
	"github.com/sluice/sluice/internal/testing/testkit"
	"github.com/sluice/sluice/rocketmq"
	"github.com/sluice/sluice/rocketmq/rocketmqtest"
)

func TestAwaitIndexWaitsForABrokersFirstSample(t *testing.T) {
	w := plainWorld(t, 1)
	queues, err := w.client.Queues(t.Context(), "orders")
	testkit.Must(t, err)
	var asked atomic.Int64
	w.cluster.Intercept(func(request rocketmqtest.Request) rocketmqtest.Fault {
		if request.Code != remoting.GetBrokerRuntime || asked.Add(1) > 8 {
			return rocketmqtest.Fault{}
		}
		return rocketmqtest.Fail(remoting.SystemError, "java.util.NoSuchElementException, java.base/java.util.LinkedList.getLast(LinkedList.java:261)")
	})
	testkit.Must(t, w.client.AwaitIndex(t.Context(), queues[0]))
	equal(t, "requests", asked.Load(), 9)
}

func TestABrokerThatFlushesFirstIsBehindByWhatItHasNotFlushed(t *testing.T) {
	for unflushed, most := range map[string]int64{"0 B": 0, "300 B": 300, "1.0 KiB": 1075, "2.5 MiB": 2_673_868} {
		runtime := map[string]string{"commitLogMaxOffset": "9000000", "dispatchBehindBytes": "7", "remainHowManyDataToFlush": unflushed}
		if end, behind := rocketmq.IndexLag(runtime, true); end != 9_000_000 || behind < 7+most || behind > 7+2*most {
			t.Errorf("with %s unflushed, the log ends at %d and the index is %d behind", unflushed, end, behind)
		}
		_, behind := rocketmq.IndexLag(runtime, false)
		equal(t, "the lag of a broker that flushes later", behind, 7)
	}
}
