package admin

import (
	"context"

	"github.com/sluice/sluice/internal/engine/format"
	"github.com/sluice/sluice/internal/state"
)

// Progress is told how many bytes of state a command has gone through. The total is 0 if it is not known.
// A command may go through the state more than once.
type Progress func(done, total int64)

type progressKey struct{}

// WithProgress has the commands that run under a context report.
func WithProgress(ctx context.Context, progress Progress) context.Context {
	return context.WithValue(ctx, progressKey{}, progress)
}

// counted reports the sections as they pass, and ends with the context.
func counted(ctx context.Context, total int64, sections format.Sections) format.Sections {
	progress, _ := ctx.Value(progressKey{}).(Progress)
	return func(visit func(state.Section) error) error {
		var done int64
		return sections(func(s state.Section) error {
			if done += int64(s.Size()); progress != nil {
				progress(done, total)
			}
			if err := ctx.Err(); err != nil {
				return err
			}
			return visit(s)
		})
	}
}
