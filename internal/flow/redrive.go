package flow

import (
	"fmt"
	"slices"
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
		// The mend may have removed or renamed the stage, and a repeat is then better than a loss.
		return !slices.Contains(in.graph.names, failed) || in.graph.leadsTo(stage, failed)
	})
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
		return len(failed) > 0 && !slices.ContainsFunc(failed, func(stage string) bool { return slices.Contains(branch, stage) || !slices.Contains(all, stage) })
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

// allFailed refuses to redrive a message of several records if some of them are in state already. A letter does not say which.
// They come of a JSON array, or of a stage that makes many of one.
type allFailed[T any] struct {
	Output[T]
	in    *Instance
	stage string
}

func (a allFailed[T]) Process(batch Batch[T]) error {
	if err := a.in.checkAllFailed(a.stage, batch.Meta); err != nil {
		return err
	}
	return a.Output.Process(batch)
}

func (in *Instance) checkAllFailed(stage string, records []Meta) error {
	in.arrivals.Lock()
	defer in.arrivals.Unlock()
	for _, meta := range records {
		in.arrivals.counts[arrival{stage, meta.Split, meta.Offset}]++
	}
	g := in.graph
	for _, meta := range records {
		arrived, failed := in.arrivals.counts[arrival{stage, meta.Split, meta.Offset}], in.FailedAt(meta.Split, meta.Offset)
		isGone := func(name string) bool { return !slices.Contains(g.names, name) }
		// Records are counted where they failed. If the mend has removed that stage, it is where they enter the state.
		isWhereFailed := slices.Contains(failed, stage) || g.counts(stage) && slices.ContainsFunc(failed, isGone)
		if arrived == 1 || !isWhereFailed {
			continue
		}
		// The letters of the stages on the way to a total say how many records did not get there. No record fails twice on one way.
		for _, counter := range slices.DeleteFunc(g.onward(stage), func(name string) bool { return !g.counts(name) }) {
			missing := len(slices.DeleteFunc(slices.Clone(failed), func(name string) bool { return !isGone(name) && !slices.Contains(g.onward(name), counter) }))
			if missing < arrived {
				return &BadRecord{Stage: stage, Meta: meta, Err: fmt.Errorf("only %d of this message's %d records failed, and the others would count twice in %q; "+
					"leave its letters out, and send their records to the topic anew", missing, arrived, counter)}
			}
		}
	}
	return nil
}
