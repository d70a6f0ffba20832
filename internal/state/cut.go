package state

import (
	"cmp"
	"fmt"
	"slices"

	"golang.org/x/sync/errgroup"

	"github.com/sluice/sluice/internal/panics"
)

// Cut encodes the stages' changes, while nothing else uses the stages.
func (l *Log) Cut() error {
	live, changes := l.planChanges()
	stored := 0
	for _, segment := range l.Segments {
		stored += segment.Size
	}
	// Rewriting a third as much as has changed keeps the log near four times the state.
	l.credit = min(l.credit, 0)
	if float64(stored) > 2*live+slack {
		l.credit += max(changes/3, minSnapshot)
	}
	return l.encode()
}

// NeedsCompaction says that it is time for a [Log.Compact].
func (l *Log) NeedsCompaction() bool { return l.credit > 0 && len(l.Segments) > 0 }

// Compact is a cut that also saves the groups with the oldest snapshots whole. Taken soon after
// another cut, it makes two short pauses in place of a long one.
func (l *Log) Compact() error {
	l.planChanges()
	type candidate struct {
		stage int
		group Group
		logged
	}
	var candidates []candidate
	for i, stage := range l.Stages {
		for group, known := range stage.groups {
			if known.live > 0 {
				candidates = append(candidates, candidate{i, Group(group), known})
			}
		}
	}
	slices.SortStableFunc(candidates, func(a, b candidate) int { return cmp.Compare(a.base, b.base) })
	for i := 0; i < len(candidates) && l.credit > 0; i++ {
		c := candidates[i]
		size := float64(c.live) * c.entrySize
		l.begin(c.stage, c.group, asSnapshot, size)
		l.credit -= size
	}
	return l.encode()
}

// Rewrite is a cut that saves all of a restored state whole, and replaces the log.
func (l *Log) Rewrite() error {
	l.planChanges()
	l.Segments = nil
	for i, stage := range l.Stages {
		for group, known := range stage.groups {
			if known.live > 0 {
				l.begin(i, Group(group), asSnapshot, float64(known.live)*known.entrySize)
			}
		}
	}
	return l.encode()
}

// planChanges begins a section for each group that has changed, and estimates the bytes of the state and of its changes.
func (l *Log) planChanges() (live, changes float64) {
	l.cut = make([]*[Groups]Section, len(l.Stages))
	for i, stage := range l.Stages {
		for group, saver := range stage.Savers {
			if saver == nil {
				continue
			}
			count, known := saver.Count(Group(group)), &stage.groups[group]
			known.live = count.Live
			size, changed := float64(count.Live)*known.entrySize, float64(count.Changed)*known.entrySize
			live += size
			switch {
			case count.Changed == 0:
			case count.Changed >= count.Live: // a snapshot costs no more, and so a group always begins with one
				l.begin(i, Group(group), asSnapshot, size)
			default:
				l.begin(i, Group(group), asChanges, changed)
				changes += changed
			}
		}
	}
	return live, changes
}

// A key group is written either whole or as what has changed since the last cut.
const asSnapshot, asChanges = true, false

func (l *Log) begin(stage int, group Group, snapshot bool, size float64) {
	if l.cut[stage] == nil {
		l.cut[stage] = new([Groups]Section)
	}
	l.cut[stage][group] = Section{snapshot, Writer{Data: make([]byte, 0, int(size*1.1))}}
}

func (l *Log) encode() error {
	for i, stage := range l.Stages {
		if l.cut[i] == nil {
			continue
		}
		if err := stage.save(l.cut[i]); err != nil {
			return fmt.Errorf("stage %q: its state cannot be saved: %w", stage.Name, err)
		}
	}
	return nil
}

// save uses every core, since the task is paused.
func (s *Stage) save(sections *[Groups]Section) error {
	var saving errgroup.Group
	started := map[Saver]bool{nil: true}
	for _, saver := range s.Savers {
		if !started[saver] {
			started[saver] = true
			saving.Go(func() error { return panics.Call(func() error { saver.Save(sections); return nil }) })
		}
	}
	err := saving.Wait()
	for group := range sections {
		err = cmp.Or(err, sections[group].Err)
	}
	return err
}
