//go:build integration

package manual

import (
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
	"time"

	"github.com/sluice/sluice/internal/testing/testkit"
	"github.com/sluice/sluice/operators"
	"github.com/sluice/sluice/pipelines"
	"github.com/sluice/sluice/pipelines/pipelinetest"
	"github.com/sluice/sluice/pipelines/status"
	"github.com/sluice/sluice/sink"
	"github.com/sluice/sluice/sink/file"
	"github.com/sluice/sluice/source"
)

func byID(orders pipelines.Stream[Order]) operators.Keyed[string, Order] {
	return operators.KeyBy(orders, func(o Order) string { return o.ID })
}

// countIn makes a pipeline that counts each id's orders.
func countIn(windows operators.Windows, from source.Source[Order], to sink.Sink[alert]) *pipelines.Pipeline {
	p := pipelines.New(pipelines.Config{Name: "shown"})
	orders := pipelines.From(p, "orders", from, pipelines.EventTime(placed, 0))
	pipelines.To(operators.Aggregate(byID(orders), "count", windows, operators.Count[Order]()), "out", to)
	return p
}

type alert = operators.Windowed[string, int64]

func wantAlert(t *testing.T, got []alert, end time.Time, final bool) {
	t.Helper()
	if len(got) != 1 || got[0].Key != "a" || got[0].Value != 1 || !got[0].End.Equal(end) || got[0].Final != final {
		t.Errorf("got %v, want one order until %v", got, end)
	}
}

func TestTheTestKit(t *testing.T) {
	build := func(from source.Source[Order], to sink.Sink[alert]) *pipelines.Pipeline {
		return countIn(operators.Tumbling(15*time.Minute), from, to)
	}

	kit := pipelinetest.New(t)
	orders, alerts := pipelinetest.NewTopic[order](kit, 2), pipelinetest.NewSink[alert](kit)
	kit.Start(build(orders, alerts))

	orders.Push(0, order{ID: "a", Placed: noon})
	kit.Checkpoint()
	kit.Crash()
	kit.AdvanceEventTime(noon.Add(15 * time.Minute))
	got := alerts.Records()

	wantAlert(t, got, noon.Add(15*time.Minute), true)
}

func TestDaysInAZoneWithEarlyResults(t *testing.T) {
	shanghai, err := time.LoadLocation("Asia/Shanghai")
	days := operators.Tumbling(24 * time.Hour).In(shanghai).Early(10 * time.Second)

	testkit.Must(t, err)
	kit := pipelinetest.New(t)
	orders, alerts := pipelinetest.NewTopic[Order](kit, 1), pipelinetest.NewSink[alert](kit)
	kit.Start(countIn(days, orders, alerts))
	orders.Push(0, first)
	kit.AdvanceClock(10 * time.Second)
	wantAlert(t, alerts.Records(), noon.Add(4*time.Hour), false)
}

func TestTheStatusHandler(t *testing.T) {
	p, orders := jobOf(t, first, second)
	pipelines.To(orders, "out", file.JSONLines[Order](file.Config{Path: "out"}))
	mux := http.NewServeMux()

	handler, err := status.Handler(p)
	mux.Handle("/job/", http.StripPrefix("/job", handler))

	testkit.Must(t, err)
	testkit.Must(t, p.Run(t.Context()))
	for path, part := range map[string]string{"/job/": "<title>", "/job/status": `"phase":"finished"`, "/job/healthz": "ok"} {
		reply := httptest.NewRecorder()
		mux.ServeHTTP(reply, httptest.NewRequestWithContext(t.Context(), http.MethodGet, path, nil))
		if reply.Code != http.StatusOK || !strings.Contains(reply.Body.String(), part) {
			t.Errorf("%s gives %d: %s", path, reply.Code, reply.Body)
		}
	}
}
