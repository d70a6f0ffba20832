package admin

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/sluice/sluice/internal/connector/extent"
	"github.com/sluice/sluice/internal/engine/input"
	"github.com/sluice/sluice/internal/engine/job"
	"github.com/sluice/sluice/internal/engine/store"
	"github.com/sluice/sluice/internal/engine/task"
	"github.com/sluice/sluice/internal/flow"
)

// A Letter names a message that failed.
type Letter struct {
	Stage, Source, QueueID, Record string
	Offset                         int64
}

// Redriven counts messages, and then the records of theirs that met trouble.
type Redriven struct{ Sent, Repeated, Failed, Late int64 }

// Redrive sends the letters' messages through a stopped job again.
func Redrive(ctx context.Context, spec job.Spec, letters []Letter) (Redriven, error) {
	in, err := openExisting(ctx, spec)
	if err != nil {
		return Redriven{}, err
	}
	defer in.Close(spec.Log)
	if _, err := Upgrade(ctx, spec, in); err != nil {
		return Redriven{}, err
	}
	l, err := lockExisting(ctx, spec, in, outputOnly)
	if err != nil {
		return Redriven{}, err
	}
	l.unlock()
	redrives, err := sortLetters(ctx, spec, l.saved, letters)
	if err != nil {
		return Redriven{}, err
	}
	for _, letter := range letters {
		if err := spec.Graph.CheckUncounted(letter.Source, letter.Stage); err != nil && letter.Stage != "" {
			return Redriven{}, err
		}
	}
	var count Redriven
	for split, offsets := range redrives {
		unsent := slices.DeleteFunc(offsets, l.saved.Position(split).HasRedriven)
		count.Sent, count.Repeated = count.Sent+int64(len(unsent)), count.Repeated+int64(len(offsets)-len(unsent))
		redrives[split] = unsent
		if len(unsent) == 0 {
			delete(redrives, split)
		}
	}
	failedAt, seen := map[task.Message][]string{}, map[Letter]bool{}
	for _, letter := range letters {
		if message := (task.Message{Split: l.saved.FindSplit(letter.Source, letter.QueueID), Offset: letter.Offset}); letter.Stage != "" && !seen[letter] {
			failedAt[message], seen[letter] = append(failedAt[message], letter.Stage), true
		}
	}
	health, err := drain(ctx, spec, in, &task.Drain{Shuffles: true, Redrives: redrives, FailedAt: failedAt})
	count.Failed, count.Late = health.Failed, health.Late
	return count, err
}

// sortLetters gives each split its offsets, once it is sure that they can all be read.
func sortLetters(ctx context.Context, spec job.Spec, saved *store.Snapshot, letters []Letter) (map[int][]int64, error) {
	redrives, surveyed := map[int][]int64{}, map[string][]extent.Extent{}
	for _, letter := range letters {
		if _, found := surveyed[letter.Source]; !found && saved.Source(letter.Source) != nil {
			extents, able, err := input.Survey(ctx, spec, letter.Source, extent.Query{Places: places(saved, letter.Source)})
			if err != nil {
				return nil, err
			} else if !able {
				return nil, flow.InStage(letter.Source, errors.New("only a topic's messages can be read again; run a job on the letters' bodies"))
			}
			surveyed[letter.Source] = extents
		}
		split, err := splitOfLetter(saved, letter, surveyed[letter.Source])
		if err != nil {
			return nil, err
		}
		redrives[split] = append(redrives[split], letter.Offset)
	}
	for split, offsets := range redrives {
		redrives[split] = slices.Compact(slices.Sorted(slices.Values(offsets)))
	}
	return redrives, nil
}

// places lets a survey refuse a source's queue that is no longer the one which the job has read.
func places(s *store.Snapshot, stage string) map[string]extent.Place {
	places := map[string]extent.Place{}
	for _, i := range s.SplitsOf(stage) {
		if position := s.Position(i); !s.Splits[i].Retired {
			places[s.Splits[i].ID] = extent.Place{Offset: position.Offset, Digest: position.Digest}
		}
	}
	return places
}

func splitOfLetter(s *store.Snapshot, letter Letter, extents []extent.Extent) (int, error) {
	i := s.FindSplit(letter.Source, letter.QueueID)
	if i < 0 || !s.Splits[i].Retired && letter.Offset >= s.Position(i).Offset {
		return 0, fmt.Errorf("this job has not read offset %d of queue %q in stage %q; check that the letters are its own", letter.Offset, letter.QueueID, letter.Source)
	}
	switch split, held := s.Splits[i], input.Find(extents, letter.QueueID); {
	case held == nil || split.Retired:
		return 0, split.ErrMissing()
	case letter.Offset < held.Start:
		return 0, fmt.Errorf("%s no longer holds offset %d; leave out the letters before offset %d, and send their bodies to the topic anew", split.Label, letter.Offset, held.Start)
	case s.Reader(i).Done:
		return 0, fmt.Errorf("the job has finished %s; restore its own savepoint first, which lets it run again", split.Label)
	}
	return i, nil
}
