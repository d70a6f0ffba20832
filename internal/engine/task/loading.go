package task

import "slices"

// A loadGate holds the lanes of one source until the tables that they need are loaded, in a job that is one task.
type loadGate struct {
	sources []string
	opened  chan struct{}
	isOpen  bool
}

// gateOf returns nil for a source that waits for nothing.
func (ls *lanes) gateOf(stage string) *loadGate {
	loads := ls.instance.Graph().AwaitedBy(stage)
	if len(loads) == 0 || ls.env.Drain != nil || !ls.env.Store.Job().IsOneTask() {
		return nil
	}
	if ls.gates[stage] == nil {
		ls.gates[stage] = &loadGate{opened: make(chan struct{})}
		for _, load := range loads {
			ls.gates[stage].sources = append(ls.gates[stage].sources, load.Sources...)
		}
	}
	return ls.gates[stage]
}

// openGates is called in a pause, once the tables have settled.
func (ls *lanes) openGates() {
	for _, gate := range ls.gates {
		isLoaded := true
		for _, l := range ls.all {
			isLoaded = isLoaded && (!l.IsLoading() || !slices.Contains(gate.sources, l.reader.Stage))
		}
		if isLoaded && !gate.isOpen {
			gate.isOpen = true
			close(gate.opened)
		}
	}
}
