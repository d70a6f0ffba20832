package file_test

import (
	"bytes"
	"errors"
	"fmt"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"testing"

	"go.etcd.io/bbolt"

	"github.com/sluice/sluice/checkpoint"
	"github.com/sluice/sluice/checkpoint/file"
	"github.com/sluice/sluice/internal/testing/testkit"
)

const sampleTasks = 24

// sample writes a file with branch pages, values of several pages and free pages.
func sample(t *testing.T) (path string, data []byte) {
	path = filepath.Join(t.TempDir(), "job.db")
	session := open(t, path)
	testkit.Must(t, session.SaveJob(t.Context(), checkpoint.Record{Number: 1, Data: []byte("job")}))
	for i := range sampleTasks {
		lease, _ := acquire(t, session, fmt.Sprint(i))
		testkit.Must(t, session.PutBlob(t.Context(), lease, "blob", bytes.Repeat([]byte{byte(i)}, i%2*i*200)))
		testkit.Must(t, session.Commit(t.Context(), lease, checkpoint.Checkpoint{Number: 1, Data: []byte(lease.Task)}))
	}
	testkit.Must(t, session.Close())
	return path, read(t, path)
}

func read(t *testing.T, path string) []byte {
	t.Helper()
	data, err := os.ReadFile(path)
	testkit.Must(t, err)
	return data
}

// load returns all that a sample file holds, as text.
func load(t *testing.T, path string) (string, error) {
	session, err := file.New(path).Open(t.Context(), checkpoint.Job{Key: "job"})
	if err != nil {
		return "", err
	}
	defer session.Close()
	record, err := session.Job(t.Context())
	testkit.Must(t, err)
	view, err := session.Renew(t.Context(), checkpoint.Member{ID: "reader"})
	testkit.Must(t, err)
	all := fmt.Append(nil, record, view)
	for i := range sampleTasks {
		last, err := session.Load(t.Context(), fmt.Sprint(i))
		testkit.Must(t, err)
		blob, err := session.Blob(t.Context(), fmt.Sprint(i), "blob")
		testkit.Must(t, err)
		all = append(fmt.Append(all, last), blob...)
	}
	return string(all), nil
}

// TestDamage allows two outcomes: a refusal, or the right data where the harm fell on unused bytes.
func TestDamage(t *testing.T) {
	path, sound := sample(t)
	want, err := load(t, path)
	testkit.Must(t, err)
	random, pageSize := rand.New(rand.NewPCG(1, 2)), os.Getpagesize()
	page := func(data []byte, id int) []byte { return data[id*pageSize:][:pageSize] }

	for name, harm := range map[string]func(data []byte, id int) []byte{
		"zeroed page":   func(data []byte, id int) []byte { clear(page(data, id)); return data },
		"cut at a page": func(data []byte, id int) []byte { return data[:id*pageSize] },
		"cut in a page": func(data []byte, id int) []byte { return data[:id*pageSize+1+random.IntN(pageSize-1)] },
		"misplaced page": func(data []byte, id int) []byte {
			copy(page(data, id)[8:], page(sound, random.IntN(len(data)/pageSize))[8:])
			return data
		},
		"bit in a header": func(data []byte, id int) []byte { page(data, id)[8+random.IntN(8)] ^= 1 << random.IntN(8); return data },
		"bit in an element": func(data []byte, id int) []byte {
			page(data, id)[16+random.IntN(64)] ^= 1 << random.IntN(8)
			return data
		},
		"bit anywhere": func(data []byte, id int) []byte {
			page(data, id)[random.IntN(pageSize)] ^= 1 << random.IntN(8)
			return data
		},
	} {
		random = rand.New(rand.NewPCG(1, 2))
		refused := 0
		for id := range len(sound) / pageSize {
			harmed := harm(slices.Clone(sound), id)
			testkit.Must(t, os.WriteFile(path, harmed, 0o600))
			switch got, err := load(t, path); {
			case errors.Is(err, checkpoint.ErrDamaged):
				refused++
			case err != nil || got != want:
				t.Fatalf("%s, page %d: the file is neither refused as damaged nor read correctly (%v)", name, id, err)
			}
			if !bytes.Equal(read(t, path), harmed) {
				t.Fatalf("%s, page %d: the file was changed", name, id)
			}
		}
		if refused == 0 {
			t.Errorf("%s was never refused", name)
		}
	}
}

func expectRefusal(t *testing.T, path, words string) {
	t.Helper()
	before := read(t, path)
	_, err := file.New(path).Open(t.Context(), checkpoint.Job{Key: "job"})
	expectError(t, err, checkpoint.ErrDamaged, words)
	if !bytes.Equal(read(t, path), before) {
		t.Fatal("the file was changed")
	}
}

func update(t *testing.T, path string, change func(*bbolt.Tx) error) {
	t.Helper()
	db, err := bbolt.Open(path, 0o600, nil)
	testkit.Must(t, err)
	testkit.Must(t, errors.Join(db.Update(change), db.Close()))
}

func TestForeignFile(t *testing.T) {
	const words = "not a Sluice checkpoint file"
	path := filepath.Join(t.TempDir(), "job.db")
	update(t, path, func(*bbolt.Tx) error { return nil })
	expectRefusal(t, path, words)
	update(t, path, func(tx *bbolt.Tx) error { _, err := tx.CreateBucket([]byte("theirs")); return err })
	expectRefusal(t, path, words)
	for _, lines := range []int{0, 1, 10_000} {
		testkit.Must(t, os.WriteFile(path, bytes.Repeat([]byte("name: totals\n"), lines), 0o600))
		expectRefusal(t, path, words)
	}
}

func TestNewerLayout(t *testing.T) {
	path, _ := sample(t)
	update(t, path, file.SealAsLayout2)
	expectRefusal(t, path, "layout version 2")
}

func TestFileHarmedUnderARunningJob(t *testing.T) {
	other := filepath.Join(t.TempDir(), "other.db")
	session := open(t, other)
	lease, _ := acquire(t, session, "task")
	for number := range int64(5) {
		testkit.Must(t, session.Commit(t.Context(), lease, numbered(number+1)))
	}
	later := read(t, other)
	for name, c := range map[string]struct {
		harm func(path string, older []byte) error
		want error
	}{
		"deleted":     {func(path string, _ []byte) error { return os.Remove(path) }, checkpoint.ErrBehind},
		"overwritten": {func(path string, older []byte) error { return os.WriteFile(path, older, 0o600) }, checkpoint.ErrBehind},
		"advanced":    {func(path string, _ []byte) error { return os.WriteFile(path, later, 0o600) }, checkpoint.ErrBehind},
		"emptied":     {func(path string, _ []byte) error { return os.Truncate(path, 0) }, checkpoint.ErrDamaged},
	} {
		t.Run(name, func(t *testing.T) {
			path := filepath.Join(t.TempDir(), "job.db")
			session := open(t, path)
			lease, _ := acquire(t, session, "task")
			older := read(t, path)
			testkit.Must(t, session.Commit(t.Context(), lease, numbered(1)))
			testkit.Must(t, c.harm(path, older))
			expectError(t, session.Commit(t.Context(), lease, numbered(2)), c.want, path)
		})
	}
}
