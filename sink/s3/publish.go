package s3

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"slices"
	"time"

	"github.com/minio/minio-go/v7"

	"github.com/sluice/sluice/internal/connector/s3conn"
	"github.com/sluice/sluice/sink"
	"github.com/sluice/sluice/sink/internal/rolling"
)

func (s *store) Publish(ctx context.Context, p rolling.Part) error {
	list, err := s.bucket.Get(ctx, s.list(p.ID))
	if errors.Is(err, fs.ErrNotExist) { // An expiry rule can take a list away too.
		err = s.unlessMarked(ctx, p.ID, rolling.Lost(s.bucket.URL(s.list(p.ID)), "is missing"))
	} else if err == nil {
		err = s.completeAll(ctx, p, list)
	}
	if err != nil {
		return err
	}
	s.forget(func(l leftover) bool { return l.log == p.ID && l.upload != "" })
	return s.tidy(ctx, func(l leftover) bool {
		if l.isMark() {
			return l.log.Compare(p.ID) < 0
		}
		return l.log == p.ID
	})
}

// unlessMarked returns a loss, unless the mark of this log or a later one shows that publishing has begun.
func (s *store) unlessMarked(ctx context.Context, id rolling.ID, loss error) error {
	paths, err := s.bucket.List(ctx, rolling.HiddenPrefix+string(s.series))
	if err != nil {
		return err
	}
	for _, path := range paths {
		if marked, published, ok := s.series.Parse(path); ok && published && marked.Compare(id) >= 0 {
			return nil
		}
	}
	return loss
}

func (s *store) completeAll(ctx context.Context, p rolling.Part, list []byte) error {
	id := p.ID
	var drafts []upload
	if json.Unmarshal(list, &drafts) != nil {
		return rolling.Lost(s.bucket.URL(s.list(id)), "is damaged")
	}
	// This comes first, since the mark would hide a loss from the next run.
	if err := rolling.Each(ctx, len(drafts), func(ctx context.Context, i int) error { return s.checkNotAborted(ctx, id, drafts[i]) }); err != nil {
		return err
	}
	// The mark lets the next owner see how far the task has got without listing every folder.
	if err := s.put(ctx, id, s.series.Hidden(id, rolling.MarkSuffix), nil); err != nil {
		return err
	}
	return rolling.Each(ctx, len(drafts), func(ctx context.Context, i int) error { return s.complete(ctx, drafts[i], time.UnixMilli(p.Opened)) })
}

// checkNotAborted looks for the mark last. Every owner writes it before completing an upload, so one that
// had ended while there was no mark was aborted.
func (s *store) checkNotAborted(ctx context.Context, id rolling.ID, draft upload) error {
	waiting, err := s.bucket.uploads(ctx, draft.Path)
	if err != nil || slices.ContainsFunc(waiting, func(u upload) bool { return u.ID == draft.ID }) {
		return err
	}
	if restored, err := s.bucket.Exists(ctx, draft.Path); restored || err != nil {
		return err
	}
	return s.unlessMarked(ctx, id, rolling.Lost(s.bucket.URL(draft.Path), "is gone, as something such as a lifecycle rule has aborted its upload"))
}

// earliestExpiry is a little less than the day after which a lifecycle rule can first abort an upload, and MinIO does by default.
const earliestExpiry = 20 * time.Hour

// complete allows for an earlier or simultaneous attempt, which servers answer in different ways. The upload began after opened.
func (s *store) complete(ctx context.Context, draft upload, opened time.Time) error {
	err := s.bucket.complete(ctx, draft)
	if s3conn.AnswerOf(err).Code == "" {
		return err
	}
	switch exists, unknown := s.bucket.Exists(ctx, draft.Path); {
	case exists || unknown != nil:
		return unknown
	case s3conn.AnswerOf(err).Code != minio.NoSuchUpload:
		return err
	case time.Since(opened) < earliestExpiry:
		return nil // An earlier attempt has completed it, and a reader has taken it since.
	}
	return fmt.Errorf("%w: the commit of %s was cut off long ago, and neither the file nor its upload is there: a reader has taken it, or it was lost "+
		"when its upload expired. To go on, put any object at that key. If it was lost, make its records again with `sluice reset`",
		sink.ErrPermanent, s.bucket.URL(draft.Path))
}
