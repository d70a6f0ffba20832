// Package cli is the command line of the sluice binary, for a main function to call.
package cli

import (
	"github.com/sluice/sluice/internal/cli"
	"github.com/sluice/sluice/pipelines/job"
)

// Main runs the command that the process's arguments name, and exits. The code is 0 on success, 1 if
// the command failed after it began, and 2 for a mistake in the command line or a job file.
// Job files may name the components beside those that are built in.
func Main(components ...job.Component) { cli.Main(components...) }
