package engine

import "github.com/sluice/sluice/internal/flow"

// A Handle is embedded in a public type to lead our own commands to its job, and adds nothing to that type's methods.
type Handle struct {
	job func() (*flow.Graph, Config, error)
}

// NewHandle takes the function that [JobOf] calls.
func NewHandle(job func() (*flow.Graph, Config, error)) Handle { return Handle{job} }

func (h *Handle) handle() *Handle { return h }

// JobOf returns the job of whatever embeds a [Handle], or why it has no checkpoints.
func JobOf(holder interface{ handle() *Handle }) (*flow.Graph, Config, error) {
	return holder.handle().job()
}
