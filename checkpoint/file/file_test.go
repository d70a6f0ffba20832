package file_test

import (
	"path/filepath"
	"testing"

	"github.com/sluice/sluice/checkpoint/checkpointtest"
	"github.com/sluice/sluice/checkpoint/file"
)

func TestConformance(t *testing.T) {
	checkpointtest.RunExclusive(t, file.New(filepath.Join(t.TempDir(), "new", "folder", "job.db")))
}
