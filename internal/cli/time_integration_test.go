//go:build integration

package cli

import (
	"testing"

	"github.com/sluice/sluice/internal/testing/lab"
	"github.com/sluice/sluice/internal/testing/lab/redislab"
)

func TestAStalledPaymentAndAWrongClockHarmNothingOnRocketMQ(t *testing.T) {
	isolate(t, lab.StartFor(t, lab.Options{}).NameServer)
	store := redislab.Start(t).URL()
	checkStalledPayments(t, store)
	checkWrongClock(t, store)
}
