package status

import (
	"maps"
	"net/http"
	"slices"
	"testing"

	"github.com/sluice/sluice/internal/testing/testkit"
)

func TestTheRoutesAreAsPromised(t *testing.T) {
	patterns := slices.Collect(maps.Keys(routes(nil, http.NotFoundHandler())))
	for pattern := range observers(nil).routes(nil, http.NotFoundHandler()) {
		patterns = append(patterns, "several jobs: "+pattern)
	}
	testkit.WantPromised(t, "../../internal/testing/release/promised/routes.txt", patterns)
}
