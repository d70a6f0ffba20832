package state

import (
	"bytes"
	"fmt"
	"strconv"
	"testing"

	"github.com/sluice/sluice/internal/testing/testkit"
)

func TestFrequentSmallCutsKeepCheckpointsSmall(t *testing.T) {
	var (
		s                     Segments
		names, inline, listed int
		blobs                 = map[string][]byte{}
	)
	to := BlobStore{
		NewName: func() string { names++; return strconv.Itoa(names) },
		Put:     func(name string, data []byte) error { blobs[name] = bytes.Clone(data); return nil },
	}
	const cuts = 20_000
	for i := range cuts {
		testkit.Must(t, s.Add([]Section{{Stage: "s", Data: fmt.Appendf(nil, "%100d", i)}}, to))
		for _, segment := range s.List {
			inline += len(segment.Data)
		}
		listed = max(listed, len(s.List))
	}
	if inline/cuts > 2<<10 || listed > 52 || names > cuts/25 {
		t.Errorf("a checkpoint holds %d bytes and up to %d segments, and there were %d blobs", inline/cuts, listed, names)
	}
	next := 0
	for _, segment := range s.List {
		testkit.Must(t, segment.Read(func(name string) ([]byte, error) { return blobs[name], nil }, func(section Section) error {
			if want := fmt.Sprintf("%100d", next); string(section.Data) != want {
				return fmt.Errorf("section %d is %q", next, section.Data)
			}
			next++
			return nil
		}))
	}
	if next != cuts {
		t.Errorf("%d sections were read back", next)
	}
}
