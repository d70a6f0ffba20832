package engine

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/sluice/sluice/internal/connector/extent"
	"github.com/sluice/sluice/internal/flow"
)

// A Letter names a message that failed.
type Letter struct {
	Source, QueueID string
	Offset          int64
}

// Redriven counts messages, and then the records of theirs that met trouble.
type Redriven struct{ Sent, Repeated, Failed, Late int64 }

// Redrive sends the letters' messages through a stopped job again.
func Redrive(ctx context.Context, graph *flow.Graph, config Config, letters []Letter) (Redriven, error) {
	j := newJob(graph, config, nil)
	defer j.close()
	if err := j.openExisting(ctx); err != nil {
		return Redriven{}, err
	}
	if _, err := j.follow(ctx); err != nil {
		return Redriven{}, err
	}
	c, err := j.takeSettled(ctx, false)
	if err != nil {
		return Redriven{}, err
	}
	if c.release(); c.stored == nil {
		return Redriven{}, j.errNoJob()
	}
	redrives, err := j.sortLetters(ctx, c.stored, letters)
	if err != nil {
		return Redriven{}, err
	}
	var count Redriven
	for split, offsets := range redrives {
		unsent := slices.DeleteFunc(offsets, c.stored.position(split).HasRedriven)
		count.Sent, count.Repeated = count.Sent+int64(len(unsent)), count.Repeated+int64(len(offsets)-len(unsent))
		if redrives[split] = unsent; len(unsent) == 0 {
			delete(redrives, split)
		}
	}
	health, err := j.settle(ctx, &settling{whole: true, redrives: redrives})
	count.Failed, count.Late = health.Failed, health.Late
	return count, err
}

// sortLetters gives each split its offsets, once it is sure that they can all be read.
func (j *job) sortLetters(ctx context.Context, stored *storedJob, letters []Letter) (map[int][]int64, error) {
	redrives, surveyed := map[int][]int64{}, map[string][]extent.Extent{}
	for _, letter := range letters {
		if _, found := surveyed[letter.Source]; !found && stored.source(letter.Source) != nil {
			extents, able, err := j.survey(ctx, letter.Source, extent.Query{Places: stored.places(letter.Source)})
			if err != nil {
				return nil, err
			} else if !able {
				return nil, inStage(letter.Source, errors.New("only a topic's messages can be read again; run a job on the letters' bodies"))
			}
			surveyed[letter.Source] = extents
		}
		split, err := stored.splitOfLetter(letter, surveyed[letter.Source])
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

func (s *storedJob) splitOfLetter(letter Letter, extents []extent.Extent) (int, error) {
	i := slices.IndexFunc(s.Splits, func(split splitRecord) bool { return split.is(letter.Source, letter.QueueID) })
	if i < 0 || !s.Splits[i].Retired && letter.Offset >= s.position(i).Offset {
		return 0, fmt.Errorf("this job has not read offset %d of queue %q in stage %q; check that the letters are its own", letter.Offset, letter.QueueID, letter.Source)
	}
	at := slices.IndexFunc(extents, func(e extent.Extent) bool { return e.ID == letter.QueueID })
	switch split := s.Splits[i]; {
	case at < 0 || split.Retired:
		return 0, split.errMissing()
	case letter.Offset < extents[at].Start:
		return 0, fmt.Errorf("%s no longer holds offset %d; leave out the letters before offset %d, and send their bodies to the topic anew", split.Label, letter.Offset, extents[at].Start)
	case s.saved[s.taskOf(i)].done:
		return 0, fmt.Errorf("the job has finished %s; restore its own savepoint first, which lets it run again", split.Label)
	}
	return i, nil
}
