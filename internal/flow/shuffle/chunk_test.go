package shuffle

import (
	"bytes"
	"reflect"
	"testing"
)

var sample = Chunk{Job: "job", Producer: "split-3", Sequence: 7, Previous: 9, Progress: Progress{-2, 2, 3}, Records: []byte("abc")}

// Chunks wait in topics and checkpoints across upgrades, so their form is fixed.
func TestTheStoredForm(t *testing.T) {
	const want = "SLSH\x01\x03job\x07split-3\x0e\x09\x03\x04\x06\x05\x03\x08abc"
	if got := sample.Append(nil); string(got) != want {
		t.Errorf("got %q, want %q", got, want)
	}
	if got, err := Parse([]byte(want), nil); err != nil || !reflect.DeepEqual(got, sample) {
		t.Errorf("got %+v, %v, want %+v", got, err, sample)
	}
	for n := range len(want) {
		if _, err := Parse([]byte(want[:n]), nil); err == nil {
			t.Errorf("the first %d bytes were read as a chunk", n)
		}
	}
}

func TestAChunkThatExpandsPastTheLimitIsRefused(t *testing.T) {
	if _, err := Parse(Chunk{Records: make([]byte, fullChunk+MaxRecord+1)}.Append(nil), nil); err == nil {
		t.Error("got no error")
	}
}

func FuzzParse(f *testing.F) {
	f.Add(sample.Append(nil))
	f.Fuzz(func(t *testing.T, data []byte) {
		chunk, err := Parse(data, nil)
		if err != nil {
			return
		}
		if again, err := Parse(chunk.Append(nil), nil); err != nil || again.Sequence != chunk.Sequence || !bytes.Equal(again.Records, chunk.Records) {
			t.Errorf("%+v came back as %+v, %v", chunk, again, err)
		}
	})
}
