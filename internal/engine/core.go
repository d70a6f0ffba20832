package engine

import (
	"github.com/sluice/sluice/internal/engine/job"
	"github.com/sluice/sluice/internal/engine/reads"
	"github.com/sluice/sluice/internal/flow"
	"github.com/sluice/sluice/internal/observe"
)

// Core is the inside of a public pipeline, for the commands, the status handler and the test kit.
type Core struct {
	Graph    flow.Graph
	Monitor  observe.Monitor
	Observer observe.Observer
	Reads    reads.Router
	// Spec also says why, if the pipeline is not valid or has no checkpoints.
	Spec func() (job.Spec, error)
}

// A Handle is embedded in a public type to lead to its core, and adds nothing to that type's fields or methods.
type Handle struct{ inside Core }

func (h *Handle) core() *Core { return &h.inside }

// CoreOf returns the core of whatever embeds a [Handle].
func CoreOf(holder interface{ core() *Core }) *Core { return holder.core() }
