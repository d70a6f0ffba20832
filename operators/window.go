package operators

import (
	"fmt"
	"time"
)

// Windows divides event time into spans.
type Windows struct{ size time.Duration }

// Tumbling returns windows of one size that neither overlap nor leave gaps, counted from the Unix
// epoch. The size is a whole number of milliseconds.
//
//	records   a  b     c  d e        f
//	windows  [--------)[--------)[--------)
func Tumbling(size time.Duration) Windows { return Windows{size} }

func (w Windows) validate() error {
	if w.size <= 0 || w.size%time.Millisecond != 0 {
		return fmt.Errorf("the window's size is %v; make it a whole number of milliseconds above zero", w.size)
	}
	return nil
}

func (w Windows) signature() string { return fmt.Sprintf("tumbling %v", w.size) }

// Windowed is the result for one key and one window, which runs from Start up to but not including End.
type Windowed[K comparable, V any] struct {
	Key   K         `json:"key"`
	Start time.Time `json:"window_start"`
	End   time.Time `json:"window_end"`
	Value V         `json:"value"`
}

// windowStart rounds a time down, before the epoch too.
func windowStart(at, size int64) int64 { return at - (at%size+size)%size }
