package file

import (
	"crypto/sha256"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"

	"github.com/sluice/sluice/sink"
)

const (
	stagedPrefix    = ".sluice-"
	stagedSuffix    = ".staged"
	publishedPrefix = "part-"
)

// A series is the files of one task and sink, whichever owner wrote them.
type series struct {
	folder
	// stem tells this series from all others in the folder.
	stem      string
	extension string
}

func newSeries(path string, task sink.Task, extension string) series {
	hash := sha256.Sum256(fmt.Appendf(nil, "%d:%s%s", len(task.Job.Sink), task.Job.Sink, task.Name))
	return series{folder{path, task.Job.ID}, fmt.Sprintf("%s-%x-", task.Job.ID, hash[:6]), extension}
}

func (s series) name(prefix string, id fileID, suffix string) string {
	return fmt.Sprintf("%s%s%010d-%010d%s", prefix, s.stem, id.Epoch, id.Sequence, suffix)
}

func (s series) staged(id fileID) string {
	return filepath.Join(s.path, s.name(stagedPrefix, id, stagedSuffix))
}

func (s series) published(id fileID) string {
	return filepath.Join(s.path, s.name(publishedPrefix, id, s.extension))
}

func (s series) parse(name, prefix, suffix string) (id fileID, ok bool) {
	numbers, ok := strings.CutPrefix(name, prefix+s.stem)
	if !ok {
		return id, false
	}
	_, err := fmt.Sscanf(numbers, "%d-%d", &id.Epoch, &id.Sequence)
	return id, err == nil && name == s.name(prefix, id, suffix)
}

// takeOver makes sure that the folder is not ahead of the checkpoint, and then removes the staged
// files that the checkpoint does not name. No later checkpoint can name them, as their writers are fenced.
func (s series) takeOver(epoch int64, saved state) error {
	if err := s.recognize(); err != nil {
		return err
	}
	entries, err := os.ReadDir(s.path)
	if err != nil {
		return err
	}
	var orphans []fileID
	for _, entry := range entries {
		ahead := false
		if id, ok := s.parse(entry.Name(), stagedPrefix, stagedSuffix); ok {
			ahead = id.Epoch >= epoch
			if !saved.names(id) {
				orphans = append(orphans, id)
			}
		} else if id, ok := s.parse(entry.Name(), publishedPrefix, s.extension); ok {
			ahead = id.Epoch >= epoch || saved.precedes(id)
		}
		if ahead {
			return fmt.Errorf("%w: %s is newer than the task's checkpoint (epoch %d), so the checkpoint store has gone back, and going on would repeat output. "+
				"Restore the store's latest data, or "+startOver, sink.ErrPermanent, filepath.Join(s.path, entry.Name()), epoch)
		}
	}
	for _, id := range orphans {
		if err := remove(s.staged(id)); err != nil {
			return err
		}
	}
	return nil
}

// publish gives a closed file its visible name. An earlier owner may be doing the same. Only this
// rename ever makes that name, so looking first is enough never to overwrite.
func (s series) publish(p part) error {
	from, to := s.staged(p.fileID), s.published(p.fileID)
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
	case info.Size() != p.Length:
		return lost(from, fmt.Sprintf("has %d bytes, and the checkpoint says %d", info.Size(), p.Length))
	default:
		err = os.Rename(from, to)
	}
	if errors.Is(err, fs.ErrNotExist) {
		// The file was published before, unless the whole folder has gone.
		return s.recognize()
	}
	return err
}

func lost(path, fault string) error {
	return fmt.Errorf("%w: the staged file %s %s. It holds output that the job will not make again: restore it, or "+startOver,
		sink.ErrPermanent, path, fault)
}
