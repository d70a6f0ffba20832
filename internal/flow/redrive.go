package flow

import (
	"fmt"
	"regexp"
	"slices"
	"strings"
	"sync"
)

// This file keeps a message that is redriven from being dropped as a repeat, and from counting twice.

// HadPassed says whether a record is being redriven, and got through a stage before it failed. It is false if that
// took it into other state, where it would count twice.
func (in *Instance) HadPassed(stage string, meta *Meta) bool {
	if in.FailedAt == nil {
		return false
	}
	return slices.ContainsFunc(in.FailedAt(meta.Split, meta.Offset), func(failed string) bool {
		// Where that is in doubt, a repeat is better than a loss.
		return slices.ContainsFunc(in.graph.places(failed), func(place string) bool { return in.graph.leadsTo(stage, place) })
	})
}

var stepNumber = regexp.MustCompile(`\bstep \d+ `)

// places lists the stages at which one that a letter names may now be, since a mend can rename or remove it.
// A job file numbers its steps, and those of a sink begin with the sink's name.
func (g *Graph) places(failed string) []string {
	if slices.Contains(g.names, failed) {
		return []string{failed}
	}
	where := func(holds func(string) bool) []string {
		return slices.DeleteFunc(slices.Clone(g.names), func(stage string) bool { return !holds(stage) })
	}
	unnumbered := stepNumber.ReplaceAllString(failed, "")
	if moved := where(func(stage string) bool { return stepNumber.ReplaceAllString(stage, "") == unnumbered }); len(moved) > 0 {
		return moved
	}
	for _, own := range g.Sinks {
		if strings.HasPrefix(failed, own.Name+" step ") {
			return where(func(stage string) bool {
				return !slices.ContainsFunc(g.Sinks, func(s *Sink) bool { return slices.Contains(g.onward(stage), s.Name) != (s == own) })
			})
		}
	}
	return g.names
}

// CountedPrefix begins the error of a record that failed once a running total had its message, and so marks the dead letter.
// Only the job that writes a letter can tell, since a mend may give the stage's name to another.
const CountedPrefix = "after a total: "

// totalBetween names a running total that a source's records may pass on their way to a stage, if there is one.
func (g *Graph) totalBetween(source, stage string) (total string, found bool) {
	for _, keyed := range g.Keyed {
		if g.recalls[keyed.Stage].IsTotal && slices.Contains(g.onward(keyed.Stage)[1:], stage) && slices.Contains(g.onward(source), keyed.Stage) {
			return keyed.Stage, true
		}
	}
	return "", false
}

// Reason is the text of a letter's error, with the mark that keeps its message from counting twice.
func (g *Graph) Reason(l Letter) string {
	text := l.Err.Error()
	if l.Meta.Split == Computed || strings.HasPrefix(text, LatePrefix) || strings.HasPrefix(text, CountedPrefix) {
		return text
	}
	if _, found := g.totalBetween(l.Source, l.Stage); found && !g.bypassesTotals(l.Source, l.Stage) {
		return CountedPrefix + text
	}
	return text
}

// bypassesTotals says that some way from one stage to another passes no running total.
func (g *Graph) bypassesTotals(from, to string) bool {
	return slices.ContainsFunc(g.links(), func(l link) bool {
		return l.from == from && (l.to == to || !g.recalls[l.to].IsTotal && g.bypassesTotals(l.to, to))
	})
}

// CheckUncounted refuses a letter with no mark whose stage may now lie after a running total.
// Its record may have gone around the total, or the first release may have written it.
func (g *Graph) CheckUncounted(source, failed string) error {
	for _, place := range g.places(failed) {
		if total, found := g.totalBetween(source, place); found {
			return fmt.Errorf("a letter comes from %q, which in this job may lie after the total of %q, so its message could count twice; "+
				"leave such letters out and, if the total has not had them, send their bodies to the topic anew", failed, total)
		}
	}
	return nil
}

// leadsTo follows the stages that pass records on as they are.
func (g *Graph) leadsTo(from, to string) bool {
	return slices.ContainsFunc(g.links(), func(l link) bool {
		return l.from == from && (l.to == to || !g.counts(l.to) && g.leadsTo(l.to, to))
	})
}

// counts says that a stage has state in which a record that comes again may count twice.
func (g *Graph) counts(stage string) bool {
	recall, isKeyed := g.recalls[stage]
	return isKeyed && (recall.Since == nil || recall.IsWindow)
}

// onward names a stage and all that follow it.
func (g *Graph) onward(stage string) []string {
	found, links := []string{stage}, g.links()
	for i := 0; i < len(found); i++ {
		for _, l := range links {
			if l.from == found[i] && !slices.Contains(found, l.to) {
				found = append(found, l.to)
			}
		}
	}
	return found
}

// spare keeps a message from a branch with state, if it failed only in the other branches of a stream. This one has had it.
func spare[T any](in *Instance, stream, reader string, out Output[T]) Output[T] {
	branch, all := in.graph.onward(reader), in.graph.onward(stream)[1:]
	if !slices.ContainsFunc(branch, in.graph.counts) {
		return out
	}
	return spared[T]{out, func(meta Meta) bool {
		failed := in.FailedAt(meta.Split, meta.Offset)
		isNeeded := func(stage string) bool { return slices.Contains(branch, stage) || !slices.Contains(all, stage) }
		return len(failed) > 0 && !slices.ContainsFunc(failed, func(stage string) bool { return slices.ContainsFunc(in.graph.places(stage), isNeeded) })
	}}
}

type spared[T any] struct {
	Output[T]
	hasHad func(Meta) bool
}

func (s spared[T]) Process(batch Batch[T]) error {
	var rest Batch[T]
	for row, meta := range batch.Meta {
		if !s.hasHad(meta) {
			rest.Add(batch.Values[row], meta)
		}
	}
	return rest.Send(s.Output)
}

// arrivals counts the records of each redriven message that have come to each stage.
type arrivals struct {
	sync.Mutex
	counts map[arrival]int
}

// An arrival is a redriven message at the entrance of a stage.
type arrival struct {
	stage  string
	split  int
	offset int64
}

// allFailed refuses to redrive a message of several records if some of them may be in state already. A letter does not say which.
// They come of a JSON array, or of a stage that makes many of one.
type allFailed[T any] struct {
	Output[T]
	in             *Instance
	stream, reader string
}

func (a allFailed[T]) Process(batch Batch[T]) error {
	if err := a.in.checkAllFailed(a.stream, a.reader, batch.Meta); err != nil {
		return err
	}
	return a.Output.Process(batch)
}

// checkAllFailed counts records where they multiply, since a mend may filter out later the very ones that failed.
func (in *Instance) checkAllFailed(stream, reader string, records []Meta) error {
	in.arrivals.Lock()
	defer in.arrivals.Unlock()
	for _, meta := range records {
		in.arrivals.counts[arrival{reader, meta.Split, meta.Offset}]++
	}
	g := in.graph
	isSameMessage := func(a, b Meta) bool { return a.Split == b.Split && a.Offset == b.Offset }
	for _, meta := range slices.CompactFunc(slices.Clone(records), isSameMessage) {
		made := in.arrivals.counts[arrival{reader, meta.Split, meta.Offset}]
		if made <= max(1, in.arrivals.counts[arrival{stream, meta.Split, meta.Offset}]) {
			continue
		}
		// The letters of the stages on the way to a total say how many records did not get there. No record fails twice on one way.
		after := g.onward(reader)
		for _, counter := range slices.DeleteFunc(slices.Clone(after), func(stage string) bool { return !g.counts(stage) }) {
			isOnTheWay := func(stage string) bool {
				return slices.Contains(after, stage) && slices.Contains(g.onward(stage), counter)
			}
			missing := len(slices.DeleteFunc(slices.Clone(in.FailedAt(meta.Split, meta.Offset)), func(failed string) bool { return !slices.ContainsFunc(g.places(failed), isOnTheWay) }))
			if missing > 0 && missing < made {
				return &BadRecord{Stage: stream, Meta: meta, Err: fmt.Errorf("the letters name only %d of this message's %d records, and the others may count twice in %q; "+
					"leave its letters out, and send their records to the topic anew", missing, made, counter)}
			}
		}
	}
	return nil
}
