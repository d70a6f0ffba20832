package s3

import (
	"context"
	"errors"
	"fmt"
	"io/fs"

	"github.com/sluice/sluice/checkpoint"
	"github.com/sluice/sluice/internal/connector/blobmark"
)

// The first blob puts a mark before the job record. That is a write of its own, which stops the workers that know
// nothing of the bucket. So from then on the stored number is one above the number that callers know.
func shownNumber(stored int64, mark *blobmark.Mark) int64 {
	if mark != nil && stored >= mark.Since {
		return stored - 1
	}
	return stored
}

func (s *session) known() (mark *blobmark.Mark, unmarked int64) {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.mark, s.unmarked
}

// readJob returns the record as callers know it, and its mark or nil.
func (s *session) readJob(ctx context.Context) (checkpoint.Record, *blobmark.Mark, error) {
	before, _ := s.known()
	stored, err := s.Session.Job(ctx)
	if err != nil {
		return checkpoint.Record{}, nil, err
	}
	mark, data, err := blobmark.Cut(stored.Data)
	switch {
	case err != nil:
	case before != nil && (mark == nil || *mark != *before):
		err = fmt.Errorf("%w: it no longer says that the job has blobs in %s; restore the store's latest data before you start the job again", checkpoint.ErrBehind, s.place)
	case before == nil && mark != nil:
		err = s.recognize(ctx, mark)
	}
	if err != nil {
		return checkpoint.Record{}, nil, err
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	if mark == nil {
		s.unmarked = stored.Number
	} else {
		s.mark = mark
	}
	if number := shownNumber(stored.Number, mark); number > 0 {
		return checkpoint.Record{Number: number, Data: data}, mark, nil
	}
	return checkpoint.Record{}, mark, nil
}

// recognize goes by the marker and not by the settings, so a folder may be copied and a server renamed.
func (s *session) recognize(ctx context.Context, mark *blobmark.Mark) error {
	marker := folder(mark.Folder).marker()
	_, err := s.bucket.Get(ctx, marker)
	if errors.Is(err, fs.ErrNotExist) {
		return fmt.Errorf("%w: the job's blobs were first put in %s/%s, and %s is missing; give the bucket, prefix and endpoint that hold them, "+
			"or copy that folder here while the job is stopped, or %s", checkpoint.ErrUnusable, mark.Place, mark.Folder, s.bucket.URL(marker), blobmark.WayOut)
	}
	return s.bucket.explain(err)
}

func (s *session) Job(ctx context.Context) (checkpoint.Record, error) {
	record, _, err := s.readJob(ctx)
	return record, err
}

func (s *session) SaveJob(ctx context.Context, record checkpoint.Record) error {
	_, mark, err := s.readJob(ctx)
	if err == nil && mark == nil {
		if err = s.Session.SaveJob(ctx, record); !errors.Is(err, checkpoint.ErrConflict) {
			return err
		}
		// The rival may have been only the mark.
		conflict := err
		if _, mark, err = s.readJob(ctx); err == nil && mark == nil {
			return conflict
		}
	}
	if err != nil {
		return err
	}
	if record.Number < 1 {
		return fmt.Errorf("there is no job record %d: %w", record.Number, checkpoint.ErrConflict)
	}
	return s.Session.SaveJob(ctx, checkpoint.Record{Number: record.Number + 1, Data: mark.Before(record.Data)})
}

// Renew reads the record only if its mark may have come or gone, so presence does not depend on the bucket after that.
func (s *session) Renew(ctx context.Context, member checkpoint.Member) (checkpoint.View, error) {
	mark, unmarked := s.known()
	view, err := s.Session.Renew(ctx, member)
	if err == nil && (mark == nil && view.Job != unmarked || mark != nil && view.Job < mark.Since) {
		_, mark, err = s.readJob(ctx)
	}
	if err != nil {
		return checkpoint.View{}, err
	}
	view.Job = shownNumber(view.Job, mark)
	return view, nil
}

// folder is empty for a job that has never had a blob in the bucket.
func (s *session) folder(ctx context.Context) (_ folder, err error) {
	mark, _ := s.known()
	if mark == nil {
		if _, mark, err = s.readJob(ctx); mark == nil {
			return "", err
		}
	}
	return folder(mark.Folder), nil
}

// claimFolder returns the job's folder, and gives it one if it has none.
func (s *session) claimFolder(ctx context.Context) (folder, error) {
	select {
	case s.marking <- struct{}{}:
		defer func() { <-s.marking }()
	case <-ctx.Done():
		return "", ctx.Err()
	}
	mark, _ := s.known()
	for mark == nil {
		record, found, err := s.readJob(ctx)
		if mark = found; err == nil && mark == nil {
			err = s.tryMarking(ctx, record)
		}
		if err != nil && !errors.Is(err, checkpoint.ErrConflict) {
			return "", err
		}
	}
	if s.candidate != "" && s.candidate != folder(mark.Folder) { // Another session was quicker.
		if err := s.bucket.Remove(ctx, []string{s.candidate.marker()}); err != nil {
			return "", s.bucket.explain(err)
		}
	}
	s.candidate = ""
	return folder(mark.Folder), nil
}

// tryMarking writes the marker first, so that a mark never names a folder which is not there.
func (s *session) tryMarking(ctx context.Context, record checkpoint.Record) error {
	if s.candidate == "" {
		s.candidate = newFolder(s.job)
	}
	if err := s.bucket.Put(ctx, s.candidate.marker(), nil); err != nil {
		return s.bucket.explain(err)
	}
	mark := blobmark.Mark{Place: s.place, Folder: string(s.candidate), Since: record.Number + 1}
	return s.Session.SaveJob(ctx, checkpoint.Record{Number: mark.Since, Data: mark.Before(record.Data)})
}
