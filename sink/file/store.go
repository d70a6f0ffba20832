package file

import (
	"bufio"
	"context"
	"encoding/json"
	"errors"
	"io"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"time"

	"github.com/sluice/sluice/internal/durable"
	"github.com/sluice/sluice/sink/internal/rolling"
)

// A store keeps a task's logs in the output folder. A log that is the finished file is its own draft.
// Any other gets a hidden folder with numbered drafts and a list of them.
type store struct {
	folder
	series rolling.Series
	plan   rolling.Plan
	// marks are the logs for which the folder has a mark. They belong to Survey and Publish.
	marks []rolling.ID
}

// A draft is an entry in the list.
type draft struct {
	Path   string `json:"path"`
	Length int64  `json:"length"`
}

func (s *store) hidden(id rolling.ID, suffix string) string {
	return filepath.Join(s.path, s.series.Hidden(id, suffix))
}

func (s *store) Locate(id rolling.ID) string { return s.hidden(id, ".staged") }

func (s *store) drafts(id rolling.ID) string { return s.hidden(id, ".drafts") }

func (s *store) list(id rolling.ID) string { return filepath.Join(s.drafts(id), ".list") }

func (s *store) draft(id rolling.ID, index int) string {
	return filepath.Join(s.drafts(id), "."+strconv.Itoa(index))
}

func (s *store) Survey(context.Context) (traces []rolling.Trace, _ error) {
	if err := s.recognize(); err != nil {
		return nil, err
	}
	entries, err := os.ReadDir(s.path)
	for _, entry := range entries {
		if id, published, ok := s.series.Parse(entry.Name()); ok {
			traces = append(traces, rolling.Trace{ID: id, Place: filepath.Join(s.path, entry.Name()), Published: published})
			if filepath.Ext(entry.Name()) == rolling.MarkSuffix {
				s.marks = append(s.marks, id)
			}
		}
	}
	return traces, err
}

func (s *store) Create(id rolling.ID) (rolling.Log, error) {
	return os.OpenFile(s.Locate(id), os.O_RDWR|os.O_CREATE|os.O_EXCL, 0o666)
}

// Save goes by name, so it notices a deleted file. Once a checkpoint calls that closed, it would count as published.
func (s *store) Save(_ context.Context, p rolling.Part, covered int64, _ io.ReaderAt) (err error) {
	sealed := p.Closed && !s.plan.Verbatim()
	switch {
	case sealed:
		_, err = os.Stat(s.list(p.ID))
	case p.Length > covered:
		err = durable.SyncFile(s.Locate(p.ID))
	default:
		_, err = os.Stat(s.Locate(p.ID))
	}
	if err == nil && (sealed || covered == 0) {
		return durable.SyncFolder(s.path)
	}
	return err
}

func (s *store) Read(_ context.Context, id rolling.ID, offset int64) (io.ReadCloser, error) {
	log, err := os.Open(s.Locate(id))
	if err != nil {
		return nil, err
	}
	if _, err := log.Seek(offset, io.SeekStart); err != nil {
		return nil, errors.Join(err, log.Close())
	}
	return log, nil
}

func (s *store) Seal(ctx context.Context, id rolling.ID, files []rolling.File) error {
	if s.plan.Verbatim() {
		return nil
	}
	if err := os.Mkdir(s.drafts(id), 0o777); err != nil {
		return err
	}
	list := make([]draft, len(files))
	err := rolling.Each(ctx, len(files), func(_ context.Context, i int) (err error) {
		list[i].Path = files[i].Path
		list[i].Length, err = writeDurably(s.draft(id, i), files[i].Write)
		return err
	})
	if err == nil {
		_, err = writeDurably(s.list(id), func(to io.Writer) error { return json.NewEncoder(to).Encode(list) })
	}
	if err != nil {
		return err
	}
	return durable.SyncFolder(s.drafts(id))
}

func writeDurably(path string, write func(to io.Writer) error) (length int64, err error) {
	file, err := os.OpenFile(path, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o666)
	if err != nil {
		return 0, err
	}
	defer func() { err = errors.Join(err, file.Close()) }()
	buffer := bufio.NewWriterSize(file, 64<<10)
	if err := write(buffer); err != nil {
		return 0, err
	}
	if err := errors.Join(buffer.Flush(), file.Sync()); err != nil {
		return 0, err
	}
	return file.Seek(0, io.SeekCurrent)
}

func (s *store) Discard(_ context.Context, id rolling.ID) error {
	return errors.Join(remove(s.Locate(id)), os.RemoveAll(s.drafts(id)))
}

func (s *store) Sweep(_ context.Context, before time.Time) error {
	entries, err := os.ReadDir(s.path)
	for _, entry := range entries {
		if !strings.HasPrefix(entry.Name(), rolling.HiddenPrefix+s.job+"-") {
			continue
		}
		// An entry that cannot be looked at has just been published or swept by another worker.
		if info, gone := entry.Info(); gone == nil && info.ModTime().Before(before) {
			err = errors.Join(err, os.RemoveAll(filepath.Join(s.path, entry.Name())))
		}
	}
	return err
}
