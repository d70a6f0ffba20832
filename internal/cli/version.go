package cli

import (
	"cmp"
	"fmt"
	"runtime"
	"runtime/debug"
	"text/tabwriter"

	"github.com/spf13/cobra"
)

const modulePath = "github.com/sluice/sluice"

// release is set by the linker, for `make dist` and the Dockerfile.
var release string

type version struct {
	Version  string `json:"version"`
	Go       string `json:"go"`
	Platform string `json:"platform"`
}

func (a *app) versionCommand() *cobra.Command {
	var asJSON bool
	command := &cobra.Command{
		Use:               "version",
		Short:             "Print the versions of Sluice and Go",
		Example:           "  sluice version\n  sluice version --json",
		Args:              onlyFlags,
		ValidArgsFunction: cobra.NoFileCompletions,
		RunE: func(*cobra.Command, []string) error {
			v := version{cmp.Or(release, moduleVersion()), runtime.Version(), runtime.GOOS + "/" + runtime.GOARCH}
			if asJSON {
				return failed(printJSON(a.stdout, v))
			}
			table := tabwriter.NewWriter(a.stdout, 0, 0, 2, ' ', 0)
			fmt.Fprintf(table, "version\t%s\ngo\t%s\nplatform\t%s\n", v.Version, v.Go, v.Platform)
			return failed(table.Flush())
		},
	}
	command.Flags().BoolVar(&asJSON, "json", false, "print one JSON object")
	return command
}

// moduleVersion looks among the dependencies too, which is where a custom binary has Sluice.
func moduleVersion() string {
	if info, ok := debug.ReadBuildInfo(); ok {
		for _, module := range append(info.Deps, &info.Main) {
			if module.Path == modulePath && module.Version != "" {
				return module.Version
			}
		}
	}
	return "(devel)"
}
