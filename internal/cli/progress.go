package cli

import (
	"context"
	"os"

	"github.com/vbauerster/mpb/v8"
	"github.com/vbauerster/mpb/v8/decor"

	"github.com/sluice/sluice/internal/engine/admin"
)

// withProgress shows on a terminal how far a command has come through a job's state, until it has ended.
func (a *app) withProgress(ctx context.Context, command func(context.Context) error) error {
	if !isTerminal(a.stderr) || os.Getenv("TERM") == "dumb" {
		return command(ctx)
	}
	on := &screen{terminal: a.stderr.(*os.File)}
	progress := mpb.New(mpb.WithConsoleWriter(on))
	var bar *mpb.Bar
	defer func() {
		progress.Shutdown()
		_ = on.show(nil) // a terminal that has gone needs no clearing
	}()
	return command(admin.WithProgress(ctx, func(done, total int64) {
		if bar == nil {
			bar = progress.AddBar(0, mpb.PrependDecorators(decor.Name("State ")), mpb.AppendDecorators(decor.CountersKibiByte("% .1f of % .1f")))
		}
		bar.SetTotal(max(total, done), false)
		bar.SetCurrent(done)
	}))
}
