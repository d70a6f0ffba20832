package flow

import (
	"slices"
	"sort"
)

// A Recall says what a keyed stage's results depend on, and so what it would take to work them out again.
type Recall struct {
	// Since gives the earliest event time of the input that the results from a time on need. It is nil if they may need all.
	Since func(at int64) int64
	// IsWindow says that the results are totals of windows, and that the stage can withhold those which lack records.
	IsWindow bool
	// IsTotal says that a result replaces the last one of its key, and that the stage cannot withhold any.
	IsTotal bool
}

// NeedsAll names a stage whose results depend on all that some sources have ever given, or is empty.
func (g *Graph) NeedsAll(of func(source string) bool) string {
	for _, v := range g.streams {
		if recall, isKeyed := g.recalls[v.stage]; isKeyed && recall.Since == nil && slices.ContainsFunc(v.sources(), of) {
			return v.stage
		}
	}
	return ""
}

// Rebuild says what empty stages must read, for the windows that are open at a time to be whole. It returns the earliest
// event time that is needed, which is [MaxWatermark] if there are no windows, and where each stage's first whole window begins.
func (g *Graph) Rebuild(openAt int64) (since int64, wholeFrom map[string]int64) {
	since, wholeFrom = MaxWatermark, map[string]int64{}
	var need func(v *vertex, at int64)
	need = func(v *vertex, at int64) {
		recall := g.recalls[v.stage]
		if recall.Since != nil && at != MinWatermark {
			at = recall.Since(at)
		}
		if before, found := wholeFrom[v.stage]; recall.IsWindow && (!found || at < before) {
			wholeFrom[v.stage] = at
		}
		since = min(since, at)
		for _, input := range v.inputs {
			need(input, at)
		}
	}
	for _, v := range g.streams {
		if g.recalls[v.stage].IsWindow {
			need(v, openAt)
		}
	}
	return since, wholeFrom
}

// Withhold is for stages that start empty, and get every record from a time on. It returns where the first whole window begins in each of
// them and in each stage that their results reach. It also names a stage that would be partial and can withhold nothing, if there is one.
func (g *Graph) Withhold(empty []string, from int64) (wholeFrom map[string]int64, total string) {
	const decades = 1 << 40
	wholeFrom, outputs := map[string]int64{}, map[*vertex]int64{}
	var whole func(v *vertex) int64 // gives the time from which no output is missing
	whole = func(v *vertex) int64 {
		at, found := outputs[v]
		if found {
			return at
		}
		at = MinWatermark
		for _, input := range v.inputs {
			at = max(at, whole(input))
		}
		switch recall, isEmpty := g.recalls[v.stage], slices.Contains(empty, v.stage); {
		case recall.IsTotal && (isEmpty || at != MinWatermark):
			total = v.stage
		case recall.IsWindow && (isEmpty && from != MinWatermark || at != MinWatermark):
			if isEmpty {
				at = max(at, from)
			}
			wholeFrom[v.stage] = at
			at += int64(sort.Search(decades, func(later int) bool { return recall.Since(at+int64(later)) >= at }))
		}
		outputs[v] = at
		return at
	}
	for _, v := range g.streams {
		whole(v)
	}
	return wholeFrom, total
}
