package cli

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"strings"

	"github.com/spf13/cobra"
)

func (a *app) initCommand() *cobra.Command {
	var source, sink, name string
	var steps []string
	command := &cobra.Command{
		Use:   "init [FILE]",
		Short: "Write a commented starter job",
		Long: `Write a commented starter job to a new file, or to stdout. Its steps fit the orders
that "produce --sample" sends.`,
		Example: "  sluice init job.yaml --steps filter,aggregate\n  sluice init --source simple --sink postgres > job.yaml",
		Args:    cobra.MaximumNArgs(1),
		RunE: func(command *cobra.Command, args []string) error {
			if len(args) == 1 && !command.Flags().Changed("name") {
				name = strings.Trim(notInGroup.ReplaceAllString(strings.TrimSuffix(filepath.Base(args[0]), filepath.Ext(args[0])), "-"), "-")
			}
			text, err := a.format.Starter(cmp.Or(name, "my-job"), source, steps, sink)
			if err != nil {
				return err
			}
			if len(args) == 0 {
				_, err = io.WriteString(a.stdout, text)
				return failed(err)
			}
			return a.writeStarter(args[0], text)
		},
	}
	flags := command.Flags()
	flags.StringVar(&name, "name", "", "the name of the job and its group (default the file's)")
	sources, stepKinds, sinks := a.format.Kinds()
	flags.StringVar(&source, "source", "pull", strings.Join(sources, ", "))
	flags.StringSliceVar(&steps, "steps", nil, "any of "+strings.Join(stepKinds, ", "))
	flags.StringVar(&sink, "sink", "stdout", strings.Join(sinks, ", "))
	for flag, choices := range map[string][]string{"source": sources, "steps": stepKinds, "sink": sinks} {
		_ = command.RegisterFlagCompletionFunc(flag, cobra.FixedCompletions(choices, cobra.ShellCompDirectiveNoFileComp)) // the flag is there
	}
	return command
}

var notInGroup = regexp.MustCompile(`[^\w-]+`)

func (a *app) writeStarter(path, text string) error {
	file, err := os.OpenFile(path, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o644)
	if errors.Is(err, fs.ErrExist) {
		return fmt.Errorf("%s exists; choose another name, or remove it", path)
	} else if err != nil {
		return failed(err)
	}
	_, err = io.WriteString(file, text)
	if err = errors.Join(err, file.Close()); err == nil {
		fmt.Fprintf(a.stderr, "Wrote %s. Edit it, and then: sluice run %[1]s\n", path)
	}
	return failed(err)
}
