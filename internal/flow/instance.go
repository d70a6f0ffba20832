package flow

import (
	"slices"

	"github.com/sluice/sluice/internal/shuffle"
	"github.com/sluice/sluice/internal/state"
)

// An Instance is one task's running copy of a graph. Its stages come into being with the first lane
// that leads to them, and a lane may be added only while no other is being fed.
type Instance struct {
	// Partitions is how many goroutines can be inside a keyed stage at once.
	Partitions int
	// Write takes a sink's encoded records. It is called concurrently, and only borrows them.
	Write func(sink string, records [][]byte) error
	// Packers must have one for each keyed stage that the instance feeds through a topic.
	Packers map[string]*shuffle.Packer
	// Late is told of records that came after their windows had closed.
	Late func(stage string, count int, example Meta)

	keyed    []KeyedStage
	exits    []string
	flushers []func() error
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

// LeadsTo says whether records leave the instance for a sink or a shuffled stage of that name.
func (in *Instance) LeadsTo(stage string) bool { return slices.Contains(in.exits, stage) }

// Flush makes the stages pass on all that they hold back, while no lane is being fed.
func (in *Instance) Flush() error {
	// A stage is opened after those that it feeds.
	for _, flush := range slices.Backward(in.flushers) {
		if err := flush(); err != nil {
			return err
		}
	}
	return nil
}
