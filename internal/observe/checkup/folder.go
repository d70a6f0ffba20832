package checkup

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"
)

// TryFolder finds out whether a folder could be made and written to. It puts a hidden file in the
// nearest folder that exists, gives its path to use, and removes it.
func TryFolder(path string, use func(file string) error) error {
	path = filepath.Clean(path)
	for path != filepath.Dir(path) {
		if _, err := os.Lstat(path); !errors.Is(err, fs.ErrNotExist) {
			break
		}
		path = filepath.Dir(path)
	}
	probe, err := os.CreateTemp(path, ".sluice-probe-")
	if err != nil {
		return err
	}
	if err = probe.Close(); err == nil && use != nil {
		err = use(probe.Name())
	}
	return errors.Join(err, os.Remove(probe.Name()))
}
