package status

import (
	"maps"
	"net/http"
	"slices"
	"testing"

	"github.com/sluice/sluice/internal/testing/testkit"
)

func TestTheRoutesAreAsPromised(t *testing.T) {
	testkit.WantPromised(t, "../../internal/testing/release/promised/routes.txt", slices.Collect(maps.Keys(routes(nil, http.NotFoundHandler()))))
}
