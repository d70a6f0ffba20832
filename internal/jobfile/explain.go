package jobfile

import (
	"fmt"
	"slices"
	"strings"

	"github.com/sluice/sluice/internal/engine"
	"github.com/sluice/sluice/internal/flow"
	"github.com/sluice/sluice/internal/rows"
)

// Explain says what the job decodes, what it keeps, and what its sinks get.
func (f *File) Explain() string {
	var text strings.Builder
	b := f.builder
	for _, s := range b.Sources {
		if s.Form == rows.Structured {
			fmt.Fprintf(&text, "%s\n  decodes %s\n", s.Stage, decoded(s.Layout))
		}
	}
	for _, s := range b.Plan.Stages {
		bound := map[bool]string{true: "bounded", false: "not bounded"}[s.IsBounded]
		fmt.Fprintf(&text, "%s\n  keeps %s (%s)\n", s.Name, s.Keeps, bound)
	}
	for _, s := range b.Sinks {
		kind := "a stream"
		if s.Rows.IsTable() {
			kind = "a table, whose key is " + s.Rows.Key().Describe()
		}
		fmt.Fprintf(&text, "%s\n  gets %s\n", s.Stage, kind)
		if s.Rows.IsTable() && s.WhyTable != "" {
			fmt.Fprintf(&text, "  since %s\n", s.WhyTable)
		}
		known, _ := s.Rows.Schema.Known()
		for _, column := range known {
			fmt.Fprintf(&text, "    %s %s\n", column.Name, column.Type)
		}
	}
	return text.String()
}

// annotate gives the graph the job's own terms, for its refusals and its status page.
func (f *File) annotate() {
	graph := &engine.CoreOf(f.Pipeline).Graph
	graph.Plan, graph.Version = f.Explain(), f.builder.TextUnder("steps", "query", "when")
	graph.Fields, graph.Keeps = map[string]map[string]string{}, map[string]string{}
	for _, s := range f.builder.Sinks {
		if i := slices.IndexFunc(graph.Sinks, func(built *flow.Sink) bool { return built.Name == s.Stage }); i >= 0 {
			graph.Sinks[i].Info.Target += s.Place
		}
	}
	for _, stage := range f.builder.Plan.Stages {
		graph.Fields[stage.Name], graph.Keeps[stage.Name] = stage.Fields, stage.Keeps
	}
}

func decoded(l *rows.Layout) string {
	names := slices.Sorted(slices.Values(l.Used()))
	switch {
	case l.KeepsBody() && len(names) > 0:
		return strings.Join(names, ", ") + ", and keeps the whole message"
	case l.KeepsBody():
		return "no field, and keeps the whole message"
	case len(names) == 0:
		return "no field"
	}
	return strings.Join(names, ", ")
}
