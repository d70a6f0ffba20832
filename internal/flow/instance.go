package flow

import "github.com/sluice/sluice/internal/state"

// An Instance is one task's running copy of a graph. Its stages come into being with the first lane
// that leads to them, and a lane may be added only while no other is being fed.
type Instance struct {
	// Partitions is how many goroutines can be inside a keyed stage at once.
	Partitions int
	// Write takes a sink's encoded records. It is called concurrently, and only borrows them.
	Write func(sink string, records [][]byte) error
	// Late is told of records that came after their windows had closed.
	Late func(stage string, count int, example Meta)

	keyed []KeyedStage
}

// A KeyedStage is what a checkpoint needs of a running keyed stage, while no lane is being fed.
type KeyedStage interface {
	State() *state.Stage
	Watermark() int64
	// Resume sets the saved watermark, once the state is restored.
	Resume(watermark int64) error
}

// Keyed returns the instance's keyed stages.
func (in *Instance) Keyed() []KeyedStage { return in.keyed }
