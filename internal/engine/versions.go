package engine

import (
	"slices"

	"github.com/sluice/sluice/internal/flow/shuffle"
	"github.com/sluice/sluice/internal/state"
)

// version counts the job's upgrades. Each checkpoint and chunk says which version made it.
func (r *jobRecord) version() int { return len(r.Earlier) }

func (r *jobRecord) producerName(task string) string { return shuffle.ProducerName(task, r.version()) }

// reading says how to take what an earlier version of a stage made.
func (r *jobRecord) reading(version int, stage string, of func(was keyedRecord, is *keyedRecord) state.Migration) state.Migration {
	was, is := findKeyed(r.Earlier[version].Keyed, stage), findKeyed(r.Keyed, stage)
	if was == nil || is == nil || slices.ContainsFunc(r.Earlier[version:], func(v versionRecord) bool { return slices.Contains(v.Dropped, stage) }) {
		return state.Migration{Dropped: true}
	}
	return of(*was, is)
}

// stateReadings has an entry for each stage whose state a version saved in another form.
func (r *jobRecord) stateReadings(version int) map[string]state.Migration {
	if version >= r.version() {
		return nil
	}
	readings := map[string]state.Migration{}
	for _, stage := range r.Earlier[version].Keyed {
		if reading := r.reading(version, stage.Stage, keyedRecord.stateIn); reading.Dropped || reading.Layouts != nil {
			readings[stage.Stage] = reading
		}
	}
	return readings
}

func (r *jobRecord) chunkReadings(stage string) []state.Migration {
	readings := make([]state.Migration, r.version())
	for version := range readings {
		readings[version] = r.reading(version, stage, keyedRecord.chunksIn)
	}
	return readings
}

// marksIn returns a checkpoint's state for a shuffle, unless an earlier producer left it.
func (r *jobRecord) marksIn(saved *taskRecord, stage string) []byte {
	if saved.Version != r.version() {
		return nil
	}
	return saved.Sinks[stage].State
}
