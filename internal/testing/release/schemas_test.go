package release

import (
	"fmt"
	"testing"
	"time"

	"github.com/sluice/sluice/internal/engine"
	"github.com/sluice/sluice/internal/testing/fakes"
	"github.com/sluice/sluice/internal/testing/testkit"
	"github.com/sluice/sluice/operators"
	"github.com/sluice/sluice/operators/sketch"
	"github.com/sluice/sluice/pipelines"
	"github.com/sluice/sluice/pipelines/job"
)

// Saved state is matched to a pipeline by these texts, which hold the names of Go fields and types.
func TestSavedSchemasAreAsPromised(t *testing.T) {
	fromFile, err := job.Load("testdata/stateful.yaml", job.Options{})
	testkit.Must(t, err)
	var lines []string
	for _, p := range []*pipelines.Pipeline{fromFile, statefulPipeline()} {
		for _, s := range engine.CoreOf(p).Graph.Keyed {
			lines = append(lines, fmt.Sprintf("%s: key %s, state %s, sent %s", s.Stage, s.Key, s.State, s.Sent))
		}
	}
	testkit.WantPromised(t, "promised/schemas.txt", lines)
}

func statefulPipeline() *pipelines.Pipeline {
	p := pipelines.New(pipelines.Config{Name: "schemas", Shuffle: pipelines.ViaTopic})
	same, minute := func(n int) int { return n }, operators.Tumbling(time.Minute)
	in := operators.KeyBy(pipelines.From(p, "in", fakes.NewTopic[int](1).Via(nil)), same)
	operators.Aggregate(in, "Count", minute, operators.Count[int]())
	operators.Aggregate(in, "Sum", operators.Sliding(time.Hour, time.Minute), operators.Sum(same))
	operators.Aggregate(in, "Avg", operators.Sessions(time.Minute), operators.Avg(same))
	operators.Aggregate(in.InTimeOrder(), "Min", operators.Sessions(time.Minute), operators.Min(same))
	operators.Aggregate(in, "First", operators.Counted(3), operators.First(same))
	operators.Aggregate(in, "TopN", minute, operators.TopN(3, same))
	operators.Aggregate(in, "CountDistinct", minute, operators.CountDistinct(same))
	operators.Aggregate(in, "sketch.CountDistinct", minute, sketch.CountDistinct(same))
	operators.Aggregate(in, "sketch.Quantiles", minute, sketch.Quantiles(same, 0.5))
	operators.Running(in, "Running", operators.Fold(func(sum, n int) (int, error) { return sum + n, nil }))
	operators.Deduplicate(in, "Deduplicate", time.Minute)
	operators.Batch(in, "Batch", 10, time.Second)
	operators.IntervalJoin(in, in, "IntervalJoin", operators.Left, 0, time.Minute)
	operators.WindowJoin(in, in, "WindowJoin", operators.Left, minute)
	operators.LatestJoin(in, in, "LatestJoin", operators.Left)
	return p
}
