package times

import (
	"math/rand/v2"
	"testing"
)

func TestUsualFormIsReadAsTheOthersAre(t *testing.T) {
	random, taken := rand.New(rand.NewPCG(1, 2)), 0
	ends := []string{"", "Z", "+08:00", "-03:30", ".1", ".123Z", ".123456789012-18:59", " PM", "+0800"}
	for range 50_000 {
		text := []byte("2026-03-04T10:00:01" + ends[random.IntN(len(ends))])
		for range random.IntN(3) {
			const marks = "0123456789-+:. TZ/a"
			text[random.IntN(len(text))] = marks[random.IntN(len(marks))]
		}
		got, ok := usual(string(text))
		if !ok {
			continue
		}
		taken++
		var want parts
		if err := want.read(string(text)); err != nil || got != want {
			t.Fatalf("%s gives %+v, and otherwise %+v and %v", text, got, want, err)
		}
	}
	if taken < 10_000 {
		t.Errorf("only %d texts were usual", taken)
	}
}
