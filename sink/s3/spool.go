package s3

import (
	"errors"
	"os"

	"github.com/sluice/sluice/sink/internal/rolling"
)

// newSpool returns a temporary file without a name, so that a killed process leaves nothing behind.
func newSpool() (rolling.Log, error) {
	file, err := os.CreateTemp("", "sluice-s3-")
	if err != nil {
		return nil, err
	}
	if os.Remove(file.Name()) != nil { // as on Windows, while it is open
		return namedSpool{file}, nil
	}
	return file, nil
}

type namedSpool struct{ *os.File }

func (s namedSpool) Close() error { return errors.Join(s.File.Close(), os.Remove(s.Name())) }
