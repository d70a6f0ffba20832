package store

import (
	"bytes"
	"encoding/json"
	"os"

	"github.com/sluice/sluice/checkpoint"
	"github.com/sluice/sluice/internal/observe"
)

// A worker has a store that is a local file to itself, so it leaves its verdict in a file beside that one.
func verdictPath(s checkpoint.Store) string {
	if local, ok := s.(interface{ Path() string }); ok {
		return local.Path() + ".status"
	}
	return ""
}

// A VerdictFile is written only when the verdict changes. Nothing depends on it, so its errors are ignored.
type VerdictFile struct {
	Store checkpoint.Store
	shown []byte
}

// Show replaces the file in one step.
func (f *VerdictFile) Show(verdict observe.Verdict) {
	data, _ := json.Marshal(verdict) // this type always encodes
	if path := verdictPath(f.Store); path != "" && !bytes.Equal(data, f.shown) && os.WriteFile(path+".new", data, 0o600) == nil {
		f.shown, _ = data, os.Rename(path+".new", path)
	}
}

// Remove is called while the worker still has the store.
func (f *VerdictFile) Remove() {
	if f.shown != nil {
		_ = os.Remove(verdictPath(f.Store))
	}
}

// ReadVerdict is for a store that is locked. It gives the zero verdict if there is none.
func ReadVerdict(s checkpoint.Store) (verdict observe.Verdict) {
	data, _ := os.ReadFile(verdictPath(s))
	_ = json.Unmarshal(data, &verdict)
	return verdict
}
