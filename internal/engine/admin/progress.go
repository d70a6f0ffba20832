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

// ProgressOf returns one that does nothing if the context has none.
func ProgressOf(ctx context.Context) Progress {
	if progress, ok := ctx.Value(progressKey{}).(Progress); ok {
		return progress
	}
	return func(_, _ int64) {}
}

// counted reports the sections as they pass, and ends with the context.
func counted(ctx context.Context, total int64, sections format.Sections) format.Sections {
	progress := ProgressOf(ctx)
	return func(visit func(state.Section) error) error {
		var done int64
		return sections(func(s state.Section) error {
			done += int64(s.Size())
			progress(done, total)
			if err := ctx.Err(); err != nil {
				return err
			}
			return visit(s)
		})
	}
}
