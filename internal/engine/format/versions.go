package format

import (
	"slices"

	"github.com/sluice/sluice/internal/flow/shuffle"
	"github.com/sluice/sluice/internal/state"
)

// A Version is a job's keyed stages as they were before an upgrade.
type Version struct {
	Keyed []Stage `json:"keyed"`
	// Dropped names the stages whose state the upgrade gave up.
	Dropped []string `json:"dropped,omitempty"`
}

// Version counts the job's upgrades. Each checkpoint and chunk says which version made it.
func (j *Job) Version() int { return len(j.Earlier) }

// ProducerOf is what the task of a split calls itself in a shuffle.
func (j *Job) ProducerOf(split int) string { return shuffle.ProducerName(j.TaskOf(split), j.Version()) }

// migration says how to take what an earlier version of a stage made.
func (j *Job) migration(version int, stage string, of func(was Stage, is *Stage) state.Migration) state.Migration {
	was, is := findStage(j.Earlier[version].Keyed, stage), j.Stage(stage)
	if was == nil || is == nil || slices.ContainsFunc(j.Earlier[version:], func(v Version) bool { return slices.Contains(v.Dropped, stage) }) {
		return state.Migration{Dropped: true}
	}
	return of(*was, is)
}

// StateMigrations has an entry for each stage whose state a version saved in another form.
func (j *Job) StateMigrations(version int) map[string]state.Migration {
	if version >= j.Version() {
		return nil
	}
	migrations := map[string]state.Migration{}
	for _, stage := range j.Earlier[version].Keyed {
		if m := j.migration(version, stage.Stage, migrateState); m.Dropped || m.Layouts != nil {
			migrations[stage.Stage] = m
		}
	}
	return migrations
}

// ChunkMigrations says how to take the chunks that each earlier version sent to a stage.
func (j *Job) ChunkMigrations(stage string) []state.Migration {
	migrations := make([]state.Migration, j.Version())
	for version := range migrations {
		migrations[version] = j.migration(version, stage, migrateChunks)
	}
	return migrations
}

// ShuffleMarks returns a checkpoint's state for a shuffle, unless an earlier producer left it.
func (j *Job) ShuffleMarks(saved *Checkpoint, stage string) []byte {
	if saved.Version != j.Version() {
		return nil
	}
	return saved.Sinks[stage].State
}

func migrateState(was Stage, is *Stage) state.Migration {
	return migrate(was, is, state.Change{Was: was.State, Is: is.State})
}

func migrateChunks(was Stage, is *Stage) state.Migration {
	return migrate(was, is, state.Change{Was: was.Sent, Is: is.Sent})
}

// migrate allows no change to the key, whose saved form decides its group.
func migrate(was Stage, is *Stage, values state.Change) state.Migration {
	layouts, ok := state.Align(state.Change{Was: was.Key, Is: was.Key}, values)
	return state.Migration{Dropped: !ok || was.Key != is.Key, Layouts: layouts}
}
