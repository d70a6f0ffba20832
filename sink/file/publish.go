package file

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"

	"github.com/sluice/sluice/internal/durable"
	"github.com/sluice/sluice/sink"
	"github.com/sluice/sluice/sink/internal/rolling"
)

func (s *store) Publish(ctx context.Context, p rolling.Part) error {
	if s.plan.Verbatim() {
		return s.reveal(s.Locate(p.ID), draft{s.series.Visible(p.ID, s.plan.Suffix()), p.Length})
	}
	list, err := s.readList(p.ID)
	if err == nil && s.plan.HasFolders && len(list) > 0 {
		err = s.leaveMark(p.ID)
	}
	if err == nil {
		err = rolling.Each(ctx, len(list), func(_ context.Context, i int) error { return s.reveal(s.draft(p.ID, i), list[i]) })
	}
	if err != nil {
		return err
	}
	return s.Discard(ctx, p.ID)
}

// readList returns no drafts if all were published before.
func (s *store) readList(id rolling.ID) (list []draft, _ error) {
	data, err := os.ReadFile(s.list(id))
	if errors.Is(err, fs.ErrNotExist) {
		return nil, s.recognize()
	}
	if err != nil {
		return nil, err
	}
	if json.Unmarshal(data, &list) != nil || slices.ContainsFunc(list, func(d draft) bool { return !filepath.IsLocal(d.Path) }) {
		return nil, rolling.Lost(s.list(id), "is damaged")
	}
	return list, nil
}

// leaveMark lets the next owner see how far the task has got without searching every folder.
func (s *store) leaveMark(id rolling.ID) error {
	if err := os.WriteFile(s.hidden(id, rolling.MarkSuffix), nil, 0o666); err != nil {
		return err
	}
	if err := durable.SyncFolder(s.path); err != nil {
		return err
	}
	for _, old := range s.marks {
		if old.Compare(id) < 0 {
			if err := remove(s.hidden(old, rolling.MarkSuffix)); err != nil {
				return err
			}
		}
	}
	s.marks = append(slices.DeleteFunc(s.marks, func(old rolling.ID) bool { return old.Compare(id) <= 0 }), id)
	return nil
}

// reveal gives a draft its visible name. Only this rename ever makes that name, so looking first is enough never to overwrite.
func (s *store) reveal(from string, d draft) error {
	to := filepath.Join(s.path, filepath.FromSlash(d.Path))
	_, err := os.Lstat(to)
	taken := err == nil
	if !taken && !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	info, err := os.Stat(from)
	switch {
	case err != nil:
	case taken:
		return fmt.Errorf("%w: %s exists already; move it away, so that %s can take its name", sink.ErrPermanent, to, from)
	case info.Size() != d.Length:
		return rolling.WrongLength(from, info.Size(), d.Length)
	default:
		if err = durable.MakeFolder(filepath.Dir(to), 0o777); err == nil {
			err = os.Rename(from, to)
		}
	}
	if errors.Is(err, fs.ErrNotExist) {
		// If the draft is still there, what is missing is its folder, which a reader has just removed.
		if _, again := os.Stat(from); errors.Is(again, fs.ErrNotExist) {
			err = s.recognize() // It was published before, unless the whole output has gone.
		}
	}
	if err != nil {
		return err
	}
	if err := durable.SyncFolder(filepath.Dir(to)); !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	return nil
}
