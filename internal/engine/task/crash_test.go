package task_test

import (
	"slices"
	"strings"
	"testing"

	"github.com/sluice/sluice/internal/testing/testkit"
)

// points lists where an owner can die in its second checkpoint, with the rounds that are then saved and visible.
var points = []struct {
	name                 string
	saved, table, folder int
}{
	{"before cut", 1, 1, 1},
	{"before sync", 1, 1, 1},
	{"after sync", 1, 1, 1},
	{"after put blob", 1, 1, 1},
	{"before save", 1, 1, 1},
	{"after save", 2, 1, 1},
	{"before commit to the table", 2, 1, 1},
	{"after commit to the table", 2, 2, 1},
	{"after commit to the folder", 2, 2, 2},
	{"before delete blobs", 2, 2, 2},
	{"after delete blobs", 2, 2, 2},
}

// interrupt runs an owner through one checkpoint, and then into a second in which onPoint has its say.
func (r *rig) interrupt(onPoint func(string) bool) *owner {
	o := r.start(nil)
	r.round()
	o.follow(onPoint)
	r.round()
	return o
}

func TestACheckpointTakesItsStepsInOrder(t *testing.T) {
	withRig(t, func(r *rig) {
		o := r.interrupt(nil)
		want := []string{"cut", "put blob", "sync", "save", "commit to the table", "commit to the folder", "delete blobs"}
		if got := slices.Compact(o.steps); !slices.Equal(got, want) {
			r.Errorf("got the steps %q, want %q", got, want)
		}
		if got := r.topic.Committed(0); got != 2*words {
			r.Errorf("the broker shows offset %d, want %d", got, 2*words)
		}
	})
}

func TestAnIdleTaskWritesNothing(t *testing.T) {
	withRig(t, func(r *rig) {
		o := r.interrupt(nil)
		elapse(interval) // This checkpoint lets go of the committed output.
		o.follow(nil)
		elapse(10 * interval)
		if len(o.steps) > 0 {
			r.Errorf("got the steps %q", o.steps)
		}
	})
}

func TestACrashAtEachStep(t *testing.T) {
	for _, point := range points {
		t.Run(point.name, func(t *testing.T) {
			withRig(t, func(r *rig) {
				if !r.interrupt(crashAt(point.name)).Ended() {
					r.Fatal("the owner never came to that point")
				}
				r.wantRounds(point.table, point.folder)
				if shown := r.topic.Committed(0); shown != words {
					r.Errorf("the broker shows offset %d, want that of the first checkpoint", shown)
				}

				elapse(lease)
				next := r.start(nil)
				r.wantRounds(point.saved, point.saved) // before any checkpoint of its own
				if got, want := next.fed.Load(), int64(2-point.saved)*words; got != want {
					r.Errorf("the next owner ran %d records again, want %d", got, want)
				}
				r.round()
				r.wantRounds(3, 3)
				r.wantNoLeftovers(next)
			})
		})
	}
}

func TestASecondCrashWhileTheCommitIsRepeated(t *testing.T) {
	for _, point := range points {
		if !strings.Contains(point.name, "commit") {
			continue
		}
		t.Run(point.name, func(t *testing.T) {
			withRig(t, func(r *rig) {
				r.interrupt(crashAt("after save"))
				elapse(lease)
				r.start(crashAt(point.name))
				r.wantRounds(point.table, point.folder)
				elapse(lease)
				last := r.start(nil)
				r.round()
				r.wantRounds(3, 3)
				r.wantNoLeftovers(last)
			})
		})
	}
}

// The owner here never doubts its lease, so only the store and the sinks' markers stand in its way.
func TestAnOwnerThatWakesAtEachStepAfterItWasReplaced(t *testing.T) {
	for _, point := range points[1:] { // A bubble's clock cannot move during the pause of a cut.
		t.Run(point.name, func(t *testing.T) {
			withRig(t, func(r *rig) {
				wake := make(chan struct{})
				frozen := r.interrupt(func(at string) bool {
					if at == point.name {
						<-wake
					}
					return false
				})
				elapse(lease)
				r.start(nil)
				elapse(interval / 2)
				close(wake) // before the next owner has saved, so that the number which the old one saves under is still free
				elapse(interval / 4)
				r.wantRounds(point.saved, point.saved)
				r.round()
				testkit.Must(r, frozen.Wait())
				r.wantRounds(3, 3)
			})
		})
	}
}
