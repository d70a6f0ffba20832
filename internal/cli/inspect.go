package cli

import (
	"context"
	"errors"
	"fmt"
	"path/filepath"
	"strconv"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/sluice/sluice/internal/engine"
	"github.com/sluice/sluice/internal/engine/admin"
	"github.com/sluice/sluice/internal/engine/format"
	"github.com/sluice/sluice/pipelines/job"
)

func (a *app) inspectCommand() *cobra.Command {
	var asJSON bool
	command := &cobra.Command{
		Use:     "inspect FILE",
		Short:   "Print what a savepoint, or a job's checkpoint store, holds",
		Long:    "Print the offsets and stateful stages in a savepoint or, given a job file, in that job's checkpoint store.\nAll of it is checked for damage, and nothing is changed.",
		Example: "  sluice inspect job.savepoint\n  sluice inspect job.yaml --json",
		Args:    oneJobFile,
		RunE: func(command *cobra.Command, args []string) error {
			var contents *admin.Contents
			err := a.withProgress(command.Context(), func(ctx context.Context) (err error) {
				contents, err = a.inspect(ctx, args[0])
				return err
			})
			switch {
			case err != nil:
				return err
			case asJSON:
				return failed(printJSON(a.stdout, contents))
			}
			return failed(a.printContents(contents))
		},
	}
	command.Flags().BoolVar(&asJSON, "json", false, "print one JSON object")
	return command
}

func (a *app) inspect(ctx context.Context, path string) (*admin.Contents, error) {
	file, err := openSavepoint(path)
	switch {
	case err == nil:
		defer file.Close()
		contents, err := admin.InspectSavepoint(ctx, file)
		if err != nil {
			return nil, failure{fmt.Errorf("%s: %w", path, err)}
		}
		return contents, nil
	case !errors.Is(err, format.ErrNoSavepoint):
		return nil, err
	case filepath.Ext(path) == ".db":
		return nil, fmt.Errorf("to inspect the store %s, give the file of the job that uses it", path)
	}
	p, err := a.loadQuietly(path, job.Options{})
	if err != nil {
		return nil, err
	}
	spec, err := engine.CoreOf(p).Spec()
	if err != nil {
		return nil, err
	}
	contents, err := admin.InspectStore(ctx, spec)
	return contents, failed(err)
}

func timeOrDash(at time.Time) string {
	if at.IsZero() {
		return "-"
	}
	return at.Format(time.RFC3339)
}

func (a *app) printContents(c *admin.Contents) error {
	t := newTable(a.stdout)
	t.row("Job", c.Job)
	t.row("Id", c.ID)
	t.row("Saved", timeOrDash(c.Saved))
	t.row("Format", strconv.Itoa(c.Format))
	t.row("Shuffle", c.Shuffle)
	if len(c.Unfinished) > 0 {
		t.row("Unfinished output", strings.Join(c.Unfinished, ", "))
	}
	t.row()
	t.row("STAGE", "QUEUE", "OFFSET")
	for _, q := range c.Queues {
		offset := strconv.FormatInt(q.Offset, 10)
		if q.Retired {
			offset += " (retired)"
		}
		t.row(q.Stage, q.Queue, offset)
	}
	if len(c.Stages) > 0 {
		t.row()
		t.row("STAGE", "KEYS", "MEMORY", "DISK", "STORE", "WATERMARK", "KEEPS")
	}
	for _, s := range c.Stages {
		keys, memory, disk := "-", "-", "-"
		if s.Size != nil {
			keys = grouped(int64(s.Size.Keys))
		}
		if s.Size != nil && s.Size.Memory > 0 { // A savepoint has none.
			memory, disk = inUnits(s.Size.Memory), inUnits(s.Size.Disk)
		}
		t.row(s.Stage, keys, memory, disk, inUnits(s.Bytes), timeOrDash(s.Watermark), s.Keeps)
	}
	return t.Flush()
}
