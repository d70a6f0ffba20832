package findings

import (
	"context"
	"fmt"
	"log/slog"
)

// Logger turns the warnings that a job would log into findings. Mend is for one that names no way out.
func (r *Report) Logger(check Check, mend string) *slog.Logger {
	return slog.New(warnings{r, check, mend})
}

type warnings struct {
	report *Report
	check  Check
	mend   string
}

func (warnings) Enabled(_ context.Context, level slog.Level) bool { return level >= slog.LevelWarn }
func (w warnings) WithAttrs([]slog.Attr) slog.Handler             { return w }
func (w warnings) WithGroup(string) slog.Handler                  { return w }

func (w warnings) Handle(_ context.Context, record slog.Record) error {
	found, mend := cutWayOut(record.Message)
	for attr := range record.Attrs {
		found += fmt.Sprintf(" (%s: %v)", attr.Key, attr.Value)
	}
	if mend == "" {
		mend = w.mend
	}
	w.report.Add(Warning, w.check, found, mend)
	return nil
}
