package s3

import (
	"errors"
	"os"
	"runtime"

	"github.com/sluice/sluice/sink/internal/rolling"
)

// newSpool returns a temporary file without a name, so that a killed process leaves nothing behind.
func newSpool() (rolling.Log, error) {
	file, err := os.CreateTemp("", "sluice-s3-")
	if err != nil {
		return nil, err
	}
	if runtime.GOOS == "windows" { // which cannot remove an open file
		return namedSpool{file}, nil
	}
	if err := os.Remove(file.Name()); err != nil {
		return nil, errors.Join(err, file.Close())
	}
	return file, nil
}

type namedSpool struct{ *os.File }

func (s namedSpool) Close() error { return errors.Join(s.File.Close(), os.Remove(s.Name())) }
