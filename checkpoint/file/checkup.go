package file

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"

	"go.etcd.io/bbolt"
	bolterrors "go.etcd.io/bbolt/errors"

	"github.com/sluice/sluice/internal/checkup"
)

var _ checkup.LocalStore = store{}

// Glance leaves it to Open to explain a file that is there but unfit.
func (s store) Glance() (checkup.StoreState, error) {
	if _, err := os.Lstat(s.path); errors.Is(err, fs.ErrNotExist) {
		if err := checkup.TryFolder(filepath.Dir(s.path), tryHardLink); err != nil {
			return checkup.Missing, unusable(s.path, err)
		}
		return checkup.Missing, nil
	}
	if info, err := os.Stat(s.path); err == nil && info.Mode().IsRegular() && isLocked(s.path) {
		return checkup.InUse, nil
	}
	return checkup.Present, nil
}

func tryHardLink(file string) error {
	if err := os.Link(file, file+"-link"); err != nil {
		return err
	}
	return os.Remove(file + "-link")
}

func isLocked(path string) bool {
	bolt, err := bbolt.Open(path, 0, &bbolt.Options{ReadOnly: true, Timeout: lockPatience})
	if err == nil {
		_ = bolt.Close() // Nothing was written.
	}
	return errors.Is(err, bolterrors.ErrTimeout)
}
