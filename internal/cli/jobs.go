package cli

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"

	"github.com/spf13/cobra"

	"github.com/sluice/sluice/internal/engine"
	"github.com/sluice/sluice/internal/jobfile"
	"github.com/sluice/sluice/internal/jobfile/settings"
	"github.com/sluice/sluice/pipelines/job"
)

func someJobFiles(command *cobra.Command, args []string) error {
	if len(args) == 0 {
		return fmt.Errorf("give a job file, several, or a folder of them, as in: %s job.yaml", command.CommandPath())
	}
	return nil
}

// jobFilesIn lists the files that arguments name. A folder counts as several jobs even while it has one, so that its paths and output keep their form.
func jobFilesIn(args []string) (paths []string, areSeveral bool, _ error) {
	for _, arg := range args {
		if info, err := os.Stat(arg); err != nil || !info.IsDir() {
			paths = append(paths, arg)
			continue
		}
		entries, err := os.ReadDir(arg)
		before := len(paths)
		for _, entry := range entries {
			if name := entry.Name(); name[0] != '.' && slices.Contains([]string{".yaml", ".yml"}, strings.ToLower(filepath.Ext(name))) {
				paths = append(paths, filepath.Join(arg, name))
			}
		}
		if err == nil && len(paths) == before {
			err = fmt.Errorf("the folder %s has no file that ends in .yaml or .yml", arg)
		}
		if err != nil {
			return nil, false, err
		}
		areSeveral = true
	}
	return paths, areSeveral || len(paths) > 1, nil
}

// loadAll reports the faults of every file. The jobs share the memory that one alone would have for its state.
func (a *app) loadAll(paths []string, options job.Options) (files []*jobfile.File, _ error) {
	var faults settings.Report
	names := map[string]string{}
	for _, path := range paths {
		file, err := a.loadWithin(path, options, stateMemory()/int64(len(paths)))
		if report, ok := errors.AsType[settings.Report](err); ok {
			faults = append(faults, report...)
			continue
		} else if err != nil {
			return nil, err
		}
		name := nameOf(file)
		if other, isTaken := names[name]; isTaken {
			return nil, fmt.Errorf("%s and %s are both called %q; give each job its own name", other, path, name)
		}
		files, names[name] = append(files, file), path
	}
	if len(faults) > 0 {
		return nil, faults
	}
	return files, nil
}

func nameOf(file *jobfile.File) string { return engine.CoreOf(file.Pipeline).Monitor.Job }

// watchAll runs jobs until the last has ended. One that fails says why at once, and leaves the others running.
func watchAll(ctx context.Context, files []*jobfile.File, log *slog.Logger) error {
	var running sync.WaitGroup
	failures := make([]error, len(files))
	for i, file := range files {
		running.Go(func() {
			own := log.With("job", nameOf(file))
			if err := watch(ctx, file.Pipeline, &logView{log: own}); err != nil {
				own.Error("the job has failed, and the others go on", "error", err)
				failures[i] = fmt.Errorf("job %s: %w", nameOf(file), err)
			}
		})
	}
	running.Wait()
	return errors.Join(failures...)
}
