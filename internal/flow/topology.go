package flow

import (
	"fmt"
	"slices"
)

type kind int

const (
	statelessKind kind = iota // hands records on in the goroutine that brought them
	sourceKind                // a source
	keyedKind                 // a keyed stage
	eventTimeKind             // a keyed stage that waits for event time
)

// A vertex is a stream without its record type.
type vertex struct {
	stage  string
	kind   kind
	inputs []*vertex
	used   bool
	// readers names the stage of each consumer.
	readers []string
	buffers bool
	// isTimeless says that its inputs hold no event time back.
	isTimeless bool
}

// ancestors adds to seen all that leads to the vertex.
func (v *vertex) ancestors(seen []*vertex) []*vertex {
	for _, input := range v.inputs {
		if !slices.Contains(seen, input) {
			seen = input.ancestors(append(seen, input))
		}
	}
	return seen
}

// sources names those that lead to the vertex, which may be one itself.
func (v *vertex) sources() (names []string) {
	for _, ancestor := range v.ancestors([]*vertex{v}) {
		if ancestor.kind == sourceKind {
			names = append(names, ancestor.stage)
		}
	}
	return names
}

// origins adds to found the sources and keyed stages whose goroutines bring the vertex its records.
func (v *vertex) origins(found []string) []string {
	for _, input := range v.inputs {
		if input.kind == statelessKind {
			found = input.origins(found)
		} else if !slices.Contains(found, input.stage) {
			found = append(found, input.stage)
		}
	}
	return found
}

// timedBy adds to seen all that leads to the vertex and has a say in its event time.
func (v *vertex) timedBy(seen []*vertex) []*vertex {
	for _, input := range v.inputs {
		if !input.isTimeless && !slices.Contains(seen, input) {
			seen = input.timedBy(append(seen, input))
		}
	}
	return seen
}

// validateTimes refuses a stage that would wait for ever, or take all records for simultaneous, since one of its sources has no times.
func (g *Graph) validateTimes() error {
	for _, v := range g.streams {
		if v.kind != eventTimeKind {
			continue
		}
		for _, from := range v.timedBy(nil) {
			if s := g.source(from.stage); from.kind == sourceKind && s.undated() && (s.Info.NeedsEventTime || !s.Info.Bounded) {
				return InStage(s.Name, fmt.Errorf("%q goes by event time, and %s has no store times; give the source an event_time (in Go, pipelines.EventTime), "+
					"such as {field: $meta.born} for its producers' timestamps", v.stage, s.Info.Input))
			}
		}
	}
	return nil
}

// AwaitsTime says whether a stage holds state until event time passes it.
func (g *Graph) AwaitsTime(stage string) bool {
	return slices.ContainsFunc(g.streams, func(v *vertex) bool { return v.stage == stage && v.kind == eventTimeKind })
}

// timeRuns says that a stage's event time follows the clock while no records come.
func (g *Graph) timeRuns(stage string) bool {
	v := g.streams[slices.IndexFunc(g.streams, func(v *vertex) bool { return v.stage == stage })]
	return !slices.ContainsFunc(v.timedBy(nil), func(from *vertex) bool {
		s := g.source(from.stage)
		return s != nil && s.OwnTime && !s.keepMoving
	})
}

// AlignmentGroups groups the sources that meet in stages which wait for event time, since it is of no use
// for one of them to run ahead. It maps each such source to the name of one in its group.
func (g *Graph) AlignmentGroups() map[string]string {
	groups := map[string]string{}
	for _, stage := range g.streams {
		if stage.kind != eventTimeKind {
			continue
		}
		sources := slices.DeleteFunc(stage.ancestors(nil), func(v *vertex) bool { return v.kind != sourceKind })
		for _, v := range sources {
			if groups[v.stage] == "" {
				groups[v.stage] = v.stage
			}
			old, joined := groups[v.stage], groups[sources[0].stage]
			for name, group := range groups {
				if group == old {
					groups[name] = joined
				}
			}
		}
	}
	return groups
}
