package file

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"

	"github.com/sluice/sluice/internal/observe/checkup"
)

var _ checkup.LocalStore = store{}

// IsMissing leaves it to Open to explain a file that is there but unfit.
func (s store) IsMissing() (bool, error) {
	if _, err := os.Lstat(s.path); !errors.Is(err, fs.ErrNotExist) {
		return false, nil
	}
	if err := checkup.TryFolder(filepath.Dir(s.path), tryHardLink); err != nil {
		return true, unusable(s.path, err)
	}
	return true, nil
}

func tryHardLink(file string) error {
	if err := os.Link(file, file+"-link"); err != nil {
		return err
	}
	return os.Remove(file + "-link")
}
