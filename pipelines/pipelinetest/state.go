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
	scope, ok := state.Peek(running.State().Backends[0], key, running.Watermark())
	if !ok {
		kit.t.Fatalf("stage %q has no state under keys of type %T", stage, key)
	}
	return scope.Handle()
}

// HasState says whether a keyed stage holds anything: state, timers, waiting records or open windows.
func (k *Kit) HasState(stage string) bool {
	k.t.Helper()
	return k.stage(stage).State().Backends[0].Size().Keys > 0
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
