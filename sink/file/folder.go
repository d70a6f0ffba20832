package file

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"syscall"

	"github.com/sluice/sluice/internal/durable"
	"github.com/sluice/sluice/sink"
	"github.com/sluice/sluice/sink/internal/rolling"
)

// A folder is the output folder as one job sees it. A hidden marker shows that it is the folder in
// which the job began, and not another disk at the same path.
type folder struct {
	path string
	job  string
}

func (f folder) marker() string { return filepath.Join(f.path, rolling.JobMarker(f.job)) }

func (f folder) check(newJob bool) error {
	var err error
	if newJob {
		err = f.mark()
	} else if err = f.recognize(); err == nil {
		err = f.probe()
	}
	if errors.Is(err, fs.ErrPermission) || errors.Is(err, syscall.ENOTDIR) || errors.Is(err, syscall.EROFS) {
		return fmt.Errorf("%w: %s must be a folder that this user can write to: %w", sink.ErrPermanent, f.path, err)
	}
	return err
}

func (f folder) mark() error {
	if err := durable.MakeFolder(f.path, 0o777); err != nil {
		return err
	}
	if err := os.WriteFile(f.marker(), nil, 0o666); err != nil {
		return err
	}
	return durable.SyncFolder(f.path)
}

func (f folder) recognize() error {
	_, err := os.Stat(f.marker())
	if errors.Is(err, fs.ErrNotExist) {
		return fmt.Errorf("%w: the job's marker %s is missing, so this is not the folder that the job has been writing to. "+
			"Give every worker the same shared folder with its hidden files, or "+rolling.StartOver,
			sink.ErrPermanent, f.marker())
	}
	return err
}

func (f folder) probe() error {
	probe, err := os.CreateTemp(f.path, rolling.HiddenPrefix+"probe-")
	if err != nil {
		return err
	}
	return errors.Join(probe.Close(), os.Remove(probe.Name()))
}

func remove(path string) error {
	if err := os.Remove(path); !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	return nil
}
