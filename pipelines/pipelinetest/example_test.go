package pipelinetest_test

import (
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/sluice/sluice/operators"
	"github.com/sluice/sluice/pipelines"
	"github.com/sluice/sluice/pipelines/pipelinetest"
)

// The example is the body of a test, and needs that test's t.
var t *testing.T

func TestTheExample(running *testing.T) {
	t = running
	Example()
}

func Example() {
	kit := pipelinetest.New(t)
	words, firsts := pipelinetest.NewTopic[string](kit, 2), pipelinetest.NewSink[string](kit)
	p := pipelines.New(pipelines.Config{Name: "firsts"})
	byWord := operators.KeyBy(pipelines.From(p, "words", words), strings.ToLower)
	pipelines.To(operators.Deduplicate(byWord, "seen", time.Hour), "out", firsts)
	kit.Start(p)

	words.Push(0, "tea")
	kit.Checkpoint()
	kit.Crash()
	words.Push(1, "Tea", "cake")
	if got := firsts.Records(); !slices.Equal(got, []string{"tea", "cake"}) {
		t.Errorf("got %q", got)
	}
}
