package cli

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"

	"github.com/spf13/cobra"

	"github.com/sluice/sluice/internal/engine/admin"
	"github.com/sluice/sluice/internal/engine/format"
	"github.com/sluice/sluice/pipelines"
	"github.com/sluice/sluice/pipelines/job"
)

func (a *app) savepointCommand() *cobra.Command {
	return &cobra.Command{
		Use:   "savepoint FILE OUT",
		Short: "Write a stopped job's offsets and state to one portable file",
		Long: `Write a job's offsets and state to a new file. Every worker must be stopped. Work that the job
had under way, such as output that a kill left unwritten, is finished first.`,
		Example: "  sluice savepoint job.yaml before-upgrade.savepoint",
		Args:    jobFileAnd("a file to write", "job.savepoint"),
		RunE: func(command *cobra.Command, args []string) error {
			p, err := a.loadQuietly(args[0], job.Options{})
			if err != nil {
				return err
			}
			if _, err := os.Lstat(args[1]); err == nil {
				return fmt.Errorf("%s exists, and is left alone; choose another name, or remove it", args[1])
			}
			var size int64
			err = a.withProgress(command.Context(), func(ctx context.Context) (err error) {
				size, err = writeSavepoint(ctx, p, args[1])
				return err
			})
			if err != nil {
				return failure{err}
			}
			fmt.Fprintf(a.stderr, "Wrote %s, %s.\n", args[1], counted(size, "byte"))
			return nil
		},
	}
}

// writeSavepoint leaves no file unless it is whole, or the process is killed. Its checksum then shows that it is not.
func writeSavepoint(ctx context.Context, p *pipelines.Pipeline, path string) (size int64, _ error) {
	out, err := os.OpenFile(path, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o600)
	if err != nil {
		return 0, err
	}
	if err = p.WriteSavepoint(ctx, out); err == nil {
		size, err = out.Seek(0, io.SeekCurrent)
	}
	if err = errors.Join(err, out.Sync(), out.Close()); err != nil {
		return 0, errors.Join(err, os.Remove(path))
	}
	return size, nil
}

func (a *app) restoreCommand() *cobra.Command {
	var (
		options pipelines.RestoreOptions
		changes job.Options
	)
	command := &cobra.Command{
		Use:   "restore FILE SAVEPOINT",
		Short: "Make a job go on from a savepoint",
		Long: `Put a savepoint into a job's checkpoint store, so that the job goes on from it when it next runs.
The job may have another store or shuffle than the one that was saved. Every worker must be stopped.

Sinks write all that follows the savepoint, even if the job has written that before.`,
		Example: "  STORE=redis://127.0.0.1:6379/0 sluice restore job.yaml job.savepoint\n  sluice restore job.yaml job.savepoint --yes   # in place of the job's checkpoints",
		Args:    jobFileAnd("a savepoint", "job.savepoint"),
		RunE: func(command *cobra.Command, args []string) error {
			p, err := a.loadQuietly(args[0], changes)
			if err != nil {
				return err
			}
			file, err := openSavepoint(args[1])
			if err != nil {
				return failure{err}
			}
			defer file.Close()
			err = a.withProgress(command.Context(), func(ctx context.Context) error { return p.RestoreFrom(ctx, file, options) })
			if errors.Is(err, admin.ErrOccupied) {
				return failure{fmt.Errorf("%w; add --yes to give up its offsets and state for those of the savepoint", admin.ErrOccupied)}
			} else if err != nil {
				return failure{err}
			}
			fmt.Fprintln(a.stderr, "Restored. The job goes on from the savepoint when it next runs.")
			return nil
		},
	}
	command.Flags().BoolVar(&options.Replace, "yes", false, "replace the checkpoints that the store holds for the job")
	addDropState(command, &changes)
	return command
}

func openSavepoint(path string) (*os.File, error) {
	file, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	if !format.BeginsAsSavepoint(file) {
		err = fmt.Errorf("%s: %w", path, format.ErrNoSavepoint)
	} else if _, err = file.Seek(0, io.SeekStart); err == nil {
		return file, nil
	}
	return nil, errors.Join(err, file.Close())
}
