package observe

import (
	"sync/atomic"
	"time"

	"github.com/sluice/sluice/internal/observe/busy"
)

// A Role is what a stage does, as a person sees it.
type Role string

// The roles of a stage.
const (
	SourceRole    Role = "source"
	StatelessRole Role = "stateless"
	StatefulRole  Role = "stateful"
	SinkRole      Role = "sink"
)

// A Gauge counts what passes through a stage in all of a worker's tasks. A stage shares it with its
// helpers, which are the stages next to it that are named "STAGE (...)".
type Gauge struct {
	Name   string
	Role   Role
	Inputs []string
	// Kind is that of a sink, and Input and Group say what a source reads.
	Kind, Input, Group string
	// IsTable says that it holds rows of a table, and Keeps says what its state is.
	IsTable bool
	Keeps   string
	// Fed is false if no stream hands the stage records, so that In stays 0.
	Fed bool
	// Holds says that progress alone can make the stage work, by releasing what it holds.
	Holds bool

	In, Out, Late, Failed, Retries atomic.Int64
	// Busy runs while a goroutine is in the stage, and not in one that follows it.
	Busy busy.Clock
}

// Work counts the time until its result is called as the stage's. The gauge may be nil.
func (g *Gauge) Work() (done func()) {
	if g == nil {
		return func() {}
	}
	return g.Busy.Run()
}

func (g *Gauge) snapshot(now time.Time, waits []Wait) Stage {
	// Out is read first, so that it is never ahead of In.
	stage := Stage{
		Name: g.Name, Role: string(g.Role), Inputs: append([]string{}, g.Inputs...), Kind: g.Kind, Input: Redact(g.Input), Group: g.Group, IsTable: g.IsTable, Keeps: g.Keeps,
		Out: g.Out.Load(), In: g.In.Load(), Late: g.Late.Load(), Failed: g.Failed.Load(), Retries: g.Retries.Load(), Busy: In(g.Busy.Total()),
	}
	if g.Role == SourceRole {
		stage.In = stage.Out + stage.Failed
	} else if !g.Fed {
		stage.In = stage.Out
	}
	for _, wait := range waits {
		if wait.Gauge == g {
			stage.Watermark, stage.WaitingFor, stage.Due, stage.Closes = wait.Watermark, wait.For, wait.Due, wait.closes(now)
		}
	}
	return stage
}
