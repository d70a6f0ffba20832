package flow

import (
	"slices"
	"strings"

	"github.com/sluice/sluice/internal/observe"
)

// A link is one stage feeding another.
type link struct {
	from, to string
	// direct links, those of late records, do not go through [Stream.attach].
	direct bool
}

func (g *Graph) links() (links []link) {
	for _, v := range g.streams {
		for _, reader := range v.readers {
			links = append(links, link{from: v.stage, to: reader})
		}
		for _, input := range v.inputs {
			if !slices.Contains(input.readers, v.stage) {
				links = append(links, link{input.stage, v.stage, true})
			}
		}
	}
	return links
}

// mainStage returns the stage that a helper is named after, or else the name itself.
func (g *Graph) mainStage(name string) string {
	found := name
	for strings.HasSuffix(name, ")") && strings.Contains(name, " (") {
		name = name[:strings.LastIndex(name, " (")]
		if slices.Contains(g.names, name) {
			found = name
		}
	}
	return found
}

// Measure makes the instances that come after it count and time their stages. It returns a gauge for
// each stage, and the same ones when it is called again.
func (g *Graph) Measure() (gauges []*observe.Gauge) {
	if g.gauges == nil {
		g.gauges = g.newGauges()
	}
	for _, name := range g.names {
		if gauge := g.gauges[name]; gauge != nil && gauge.Name == name {
			gauges = append(gauges, gauge)
		}
	}
	return gauges
}

func (g *Graph) newGauges() map[string]*observe.Gauge {
	gauges, links := map[string]*observe.Gauge{}, g.links()
	for _, name := range g.names {
		gauges[name] = &observe.Gauge{Name: name, Role: observe.StatelessRole}
	}
	// A main stage's gauge spreads along links, so a helper that other stages cut off from it keeps its own.
	for spread := true; spread; {
		spread = false
		for _, l := range links {
			for _, pair := range [][2]string{{l.from, l.to}, {l.to, l.from}} {
				if shared := gauges[pair[0]]; gauges[pair[1]] != shared && shared.Name == g.mainStage(pair[1]) {
					gauges[pair[1]], spread = shared, true
				}
			}
		}
	}
	for _, v := range g.streams {
		switch gauge := gauges[v.stage]; {
		case v.kind == sourceKind:
			gauge.Role = observe.SourceRole
		case v.kind != statelessKind:
			gauge.Role, gauge.Holds = observe.StatefulRole, true
		case v.buffers:
			gauge.Holds = true
		}
	}
	for _, s := range g.Sinks {
		gauge := gauges[s.Name]
		gauge.Role = observe.SinkRole
		if gauge.Name == s.Name {
			gauge.Kind = s.Info.Kind
		}
	}
	for _, stage := range g.Keyed {
		gauge := gauges[stage.Stage]
		gauge.IsTable, gauge.Keeps = gauge.IsTable || stage.History != "", g.Keeps[gauge.Name]
	}
	for _, s := range g.Sources {
		gauges[s.Name].Input, gauges[s.Name].Group = s.Info.Input, s.Info.Group
	}
	for _, l := range links {
		if from, to := gauges[l.from], gauges[l.to]; from != to {
			to.Fed = to.Fed || !l.direct
			if !slices.Contains(to.Inputs, from.Name) {
				to.Inputs = append(to.Inputs, from.Name)
			}
		}
	}
	return gauges
}

// Gauge returns nil unless the graph is being measured.
func (g *Graph) Gauge(stage string) *observe.Gauge { return g.gauges[stage] }

// NoteRetry counts a repeated call of a stage's function.
func (g *Graph) NoteRetry(stage string) {
	if gauge := g.Gauge(stage); gauge != nil {
		gauge.Retries.Add(1)
	}
}
