package s3

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"io"
	"path"
	"slices"
	"sync"
	"time"

	"github.com/sluice/sluice/sink"
	"github.com/sluice/sluice/sink/internal/rolling"
)

// A store keeps an open log as pieces, each named by its offset, and a closed one as uploads and a list of them.
type store struct {
	bucket *bucket
	job    sink.Job
	series rolling.Series
	// seen belongs to Sweep, and holds a time by which each of the job's uploads had begun.
	seen map[string]time.Time

	mu sync.Mutex
	// leftovers are what there may be to remove. Remembering them saves listing the bucket at each roll.
	leftovers []leftover
}

// A leftover is a hidden object, or an upload if it has that one's id.
type leftover struct {
	log          rolling.ID
	path, upload string
}

func (l leftover) isMark() bool { return path.Ext(l.path) == rolling.MarkSuffix }

func newStore(b *bucket, task sink.Task) *store {
	return &store{bucket: b, job: task.Job, series: rolling.SeriesOf(task)}
}

func (s *store) piece(id rolling.ID, offset int64) string {
	return s.series.Hidden(id, fmt.Sprintf("-%012d.staged", offset))
}

func (s *store) list(id rolling.ID) string { return s.series.Hidden(id, ".drafts") }

func (s *store) Locate(id rolling.ID) string { return s.bucket.URL(s.series.Hidden(id, "-*.staged")) }

func (s *store) note(l leftover) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.leftovers = append(s.leftovers, l)
}

func (s *store) put(ctx context.Context, id rolling.ID, path string, data []byte) error {
	s.note(leftover{log: id, path: path})
	return s.bucket.Put(ctx, path, data)
}

func (s *store) Survey(ctx context.Context) (traces []rolling.Trace, _ error) {
	if err := s.bucket.recognize(ctx, s.job.ID); err != nil {
		return nil, err
	}
	paths, err := s.bucket.List(ctx, rolling.HiddenPrefix+string(s.series))
	if err != nil {
		return nil, err
	}
	found, err := s.bucket.uploads(ctx, "")
	for _, path := range paths {
		found = append(found, upload{Path: path})
	}
	for _, u := range found {
		if id, _, ok := s.series.Parse(path.Base(u.Path)); ok {
			l := leftover{id, u.Path, u.ID}
			s.note(l)
			traces = append(traces, rolling.Trace{ID: id, Place: s.bucket.URL(u.Path), Published: l.isMark()})
		}
	}
	return traces, err
}

func (s *store) Create(rolling.ID) (rolling.Log, error) { return newSpool() }

// Save has nothing to do for a closed log, whose drafts hold all of it.
func (s *store) Save(ctx context.Context, p rolling.Part, covered int64, log io.ReaderAt) error {
	if p.Closed {
		return nil
	}
	for covered < p.Length {
		piece := make([]byte, min(p.Length-covered, rolling.MaxRead))
		if _, err := log.ReadAt(piece, covered); err != nil {
			return err
		}
		if err := s.put(ctx, p.ID, s.piece(p.ID, covered), piece); err != nil {
			return err
		}
		covered += int64(len(piece))
	}
	return nil
}

func (s *store) Read(ctx context.Context, id rolling.ID, offset int64) (io.ReadCloser, error) {
	piece, err := s.bucket.Get(ctx, s.piece(id, offset))
	return io.NopCloser(bytes.NewReader(piece)), err
}

func (s *store) Seal(ctx context.Context, id rolling.ID, files []rolling.File) error {
	drafts := make([]upload, len(files))
	err := rolling.Each(ctx, len(files), func(ctx context.Context, i int) (err error) {
		if drafts[i], err = s.bucket.begin(ctx, files[i].Path); err != nil {
			return err
		}
		s.note(leftover{id, drafts[i].Path, drafts[i].ID})
		parts := partWriter{ctx, s.bucket, &drafts[i], buffers.Get().(*bytes.Buffer)}
		if err = files[i].Write(parts); err == nil {
			err = parts.send()
		}
		if err == nil { // A failed request may still be reading it.
			buffers.Put(parts.part)
		}
		return err
	})
	if err != nil {
		return err
	}
	list, err := json.Marshal(drafts)
	if err != nil {
		return err
	}
	return s.put(ctx, id, s.list(id), list)
}

func (s *store) Discard(ctx context.Context, id rolling.ID) error {
	return s.tidy(ctx, func(l leftover) bool { return l.log == id && !l.isMark() })
}

func (s *store) Sweep(ctx context.Context, before time.Time) error {
	uploads, err := s.bucket.uploads(ctx, "")
	if err != nil {
		return err
	}
	seen := map[string]time.Time{}
	for _, u := range uploads {
		if !rolling.IsOfJob(path.Base(u.Path), s.job.ID) {
			continue
		}
		// SeaweedFS does not tell when an upload began, so there it counts from the first sweep that saw it.
		seen[u.ID] = u.begun
		if u.begun.IsZero() {
			seen[u.ID] = cmp.Or(s.seen[u.ID], time.Now())
		}
		if seen[u.ID].Before(before) {
			if err := s.bucket.abort(ctx, u); err != nil {
				return err
			}
		}
	}
	s.seen = seen
	paths, err := s.bucket.ListIf(ctx, rolling.HiddenPrefix+s.job.ID+"-", func(written time.Time) bool { return written.Before(before) })
	if err != nil {
		return err
	}
	return s.bucket.Remove(ctx, paths)
}

// tidy removes the leftovers that match.
func (s *store) tidy(ctx context.Context, matches func(leftover) bool) error {
	s.mu.Lock()
	leftovers := slices.Clone(s.leftovers)
	s.mu.Unlock()
	var paths []string
	for _, l := range leftovers {
		if !matches(l) {
			continue
		}
		if l.upload == "" {
			paths = append(paths, l.path)
		} else if err := s.bucket.abort(ctx, upload{Path: l.path, ID: l.upload}); err != nil {
			return err
		}
	}
	slices.Sort(paths)
	if err := s.bucket.Remove(ctx, slices.Compact(paths)); err != nil {
		return err
	}
	s.forget(matches)
	return nil
}

func (s *store) forget(matches func(leftover) bool) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.leftovers = slices.DeleteFunc(s.leftovers, matches)
}
