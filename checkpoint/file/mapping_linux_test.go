package file

import (
	"bytes"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"go.etcd.io/bbolt"

	"github.com/sluice/sluice/internal/testing/testkit"
)

// residentMiB is how much of a mapped file is in this process's memory.
func residentMiB(t *testing.T, path string) int {
	t.Helper()
	mappings, err := os.ReadFile("/proc/self/smaps")
	testkit.Must(t, err)
	_, mapping, _ := strings.Cut(string(mappings), path)
	_, resident, _ := strings.Cut(mapping, "\nRss:")
	var kib int
	_, err = fmt.Sscan(resident, &kib)
	testkit.Must(t, err)
	return kib >> 10
}

func TestDeletingManyBlobsUnmapsTheFileAndKeepsTheRest(t *testing.T) {
	const blobs, kept = 64, 32
	content := func(i int) []byte { return bytes.Repeat([]byte{byte(i)}, 1<<20) }
	path := filepath.Join(t.TempDir(), "job.db")
	testkit.Must(t, createIfMissing(path))
	db, err := openDatabase(path)
	testkit.Must(t, err)
	t.Cleanup(func() { db.close() })
	s := newStorage(db, "job")
	var names []string
	for i := range blobs {
		names = append(names, fmt.Sprint("blob", i))
		testkit.Must(t, s.WriteBlob("task", names[i], content(i)))
	}
	// How much one touch maps depends on the kernel, so the test maps every blob itself.
	testkit.Must(t, db.bolt.View(func(tx *bbolt.Tx) error {
		for i, name := range names {
			if value, _ := getValue(tx, s.blobKey("task", name)); !bytes.Contains(value, content(i)) {
				return fmt.Errorf("%s was not stored", name)
			}
		}
		return nil
	}))
	before := residentMiB(t, path)
	testkit.Must(t, s.DeleteBlobs("task", names[kept:]))
	if after := residentMiB(t, path); before < blobs || after > blobs/2 {
		t.Errorf("%d MiB of the file were resident, and %d are now", before, after)
	}
	for i, name := range names {
		got, found, err := s.ReadBlob("task", name)
		if err != nil || found != (i < kept) || found && !bytes.Equal(got, content(i)) {
			t.Errorf("%s: found is %t, with %d bytes: %v", name, found, len(got), err)
		}
	}
}
