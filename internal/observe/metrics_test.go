package observe

import (
	"fmt"
	"testing"

	"github.com/sluice/sluice/internal/testing/testkit"
)

func TestTheMetricsAreAsPromised(t *testing.T) {
	var lines []string
	for _, i := range instruments {
		lines = append(lines, fmt.Sprintf("%s in %q, counter %t", i.name, i.unit, i.counter))
	}
	testkit.WantPromised(t, "../testing/release/promised/metrics.txt", lines)
}
