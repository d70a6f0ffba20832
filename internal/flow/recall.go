package flow

import "slices"

// A Recall says what a keyed stage's results depend on, and so what it would take to work them out again.
type Recall struct {
	// Since gives the earliest event time of the input that the results from a time on need. It is nil if they may need all.
	Since func(at int64) int64
	// IsWindow says that the results are totals of windows, and that the stage can withhold those which lack records.
	IsWindow bool
	// IsTotal says that a result replaces the last one of its key, and that the stage cannot withhold any.
	IsTotal bool
}

// Recall is zero for a stage that has no state.
func (g *Graph) Recall(stage string) Recall { return g.recalls[stage] }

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

// HadPassed says whether a record is being redriven, and got through a stage before it failed. It is false if that
// took it into other state, where it would count twice.
func (in *Instance) HadPassed(stage string, meta *Meta) bool {
	if in.FailedAt == nil {
		return false
	}
	return slices.ContainsFunc(in.FailedAt(meta.Split, meta.Offset), func(failed string) bool {
		// The mend may have removed or renamed the stage, and a repeat is then better than a loss.
		return !slices.Contains(in.graph.names, failed) || in.graph.leadsTo(stage, failed)
	})
}

// leadsTo follows the stages that pass records on as they are.
func (g *Graph) leadsTo(from, to string) bool {
	return slices.ContainsFunc(g.links(), func(l link) bool {
		recall, isKeyed := g.recalls[l.to]
		return l.from == from && (l.to == to || (!isKeyed || recall.Since != nil && !recall.IsWindow) && g.leadsTo(l.to, to))
	})
}
