package pipelinetest

import (
	"slices"

	"github.com/sluice/sluice/internal/flow"
	"github.com/sluice/sluice/internal/state"
	"github.com/sluice/sluice/operators"
)

// State returns one key's state in an [operators.Process] stage, to be read at once through the
// handler's own values, lists and maps. It does not show what has expired.
func State[K comparable](kit *Kit, stage string, key K) operators.Scope {
	kit.t.Helper()
	running := kit.stage(stage)
	slots, ok := running.State().Savers[0].(*state.Slots[K])
	if !ok {
		kit.t.Fatalf("stage %q has no state under keys of type %T", stage, key)
	}
	keys, _ := state.NewKeyCodec[K]() // the stage has one
	return slots.Peek(key, state.NewGrouper(keys)(&key), running.Watermark()).Handle()
}

// HasState says whether a keyed stage holds anything: state, timers, waiting records or open windows.
func (k *Kit) HasState(stage string) bool {
	k.t.Helper()
	for group, saver := range k.stage(stage).State().Savers {
		if saver.Count(state.Group(group)).Live > 0 {
			return true
		}
	}
	return false
}

func (k *Kit) stage(name string) flow.KeyedStage {
	k.t.Helper()
	k.mustHaveStarted()
	stages := k.run.instance.Keyed()
	i := slices.IndexFunc(stages, func(s flow.KeyedStage) bool { return s.State().Name == name })
	if i < 0 {
		k.t.Fatalf("the pipeline has no keyed stage named %q", name)
	}
	return stages[i]
}
