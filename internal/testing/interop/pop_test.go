//go:build integration && !race

package interop

import (
	"bytes"
	"slices"
	"testing"

	"github.com/sluice/sluice/codec"
	"github.com/sluice/sluice/internal/testing/fakes"
	"github.com/sluice/sluice/internal/testing/testkit"
	"github.com/sluice/sluice/pipelines"
	"github.com/sluice/sluice/source/simple"
)

func TestSimpleReadsEveryCompression(t *testing.T) {
	inBothModes(t, map[string][]string{"Java": {"PLAIN", "ZLIB", "LZ4", "ZSTD"}}, func(r *rig, modes []string) {
		r.java(samples(), "send", modes...)
		var want [][]byte
		for _, m := range slices.Repeat(samples(), len(modes)) {
			want = append(want, m.Body)
		}
		var out fakes.Table[[]byte]
		p := pipelines.New(pipelines.Config{Name: "bodies", Logger: new(testkit.Log).Logger()})
		bodies := simple.New(simple.Config{Endpoint: r.cluster.ProxyGRPC, Topic: r.queue.Topic, Group: r.group}, codec.Bytes())
		pipelines.To(pipelines.From(p, "in", bodies), "out", out.Via(nil))
		testkit.Start(r.T, p.Run)
		testkit.Await(r.T, "all have arrived", func() bool { return len(out.Rows()) >= len(want) })
		if !slices.EqualFunc(slices.SortedFunc(slices.Values(out.Rows()), bytes.Compare), slices.SortedFunc(slices.Values(want), bytes.Compare), bytes.Equal) {
			r.Error("the bodies differ")
		}
	})
}
