package cli

import (
	"regexp"
	"testing"

	"github.com/sluice/sluice/internal/testing/testkit"
	"github.com/sluice/sluice/rocketmq/rocketmqtest"
)

func TestTheSummaryNamesTheBrokersThatWereRead(t *testing.T) {
	cluster := embedded(t, rocketmqtest.Config{Brokers: 3}, 1)
	for _, broker := range cluster.Brokers() {
		broker.Append("orders", 0, rocketmqtest.Message{Body: []byte(`{"shop":"a"}`)})
	}
	down := cluster.Broker("broker-b")
	down.Stop()
	file := pullJob(t, "group: counts", "group: counts, stop: latest")
	output := start(t, "run", file).want(0).stderr.String()
	if !regexp.MustCompile(`msg=finished read=2 .* brokers=broker-a,broker-c\n`).MatchString(output) {
		t.Errorf("the summary does not name the two brokers:\n%s", output)
	}
	testkit.Must(t, down.Restart())
	start(t, "run", file).want(1, "broker broker-b, queue 0 holds 1 messages", "incomplete")
}

func TestAMisspeltStartGroupIsRefusedUnlessAFallbackIsStated(t *testing.T) {
	cluster := embedded(t, rocketmqtest.Config{}, 1)
	cluster.Brokers()[0].Append("orders", 0, rocketmqtest.Message{Body: []byte(`{"shop":"a"}`)})
	const takeOver = "group: counts, stop: latest, start: group, start_group: odl"
	start(t, "run", pullJob(t, "group: counts", takeOver)).want(1, "group odl has no offset in any queue", "start_fallback")
	start(t, "run", pullJob(t, "group: counts", takeOver+", start_fallback: earliest")).want(0, "read=1")
}
