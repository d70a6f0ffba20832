package cli

import (
	"fmt"
	"io"

	"github.com/spf13/cobra"
)

func (a *app) schemaCommand() *cobra.Command {
	var markdown, functions bool
	command := &cobra.Command{
		Use:   "schema",
		Short: "Print the JSON Schema of job files, for editors",
		Long: `Print the JSON Schema of the job files that this binary takes. Editors with the YAML
language server use it for a file whose first line is:

  # yaml-language-server: $schema=sluice.schema.json`,
		Example: "  sluice schema > sluice.schema.json\n  sluice schema --markdown",
		Args:    onlyFlags,
		RunE: func(*cobra.Command, []string) error {
			if markdown || functions {
				page := a.format.Reference
				if functions {
					page = a.format.FunctionReference
				}
				_, err := io.WriteString(a.stdout, page())
				return failed(err)
			}
			schema, err := a.format.Schema()
			if err == nil {
				_, err = fmt.Fprintf(a.stdout, "%s\n", schema)
			}
			return failed(err)
		},
	}
	command.Flags().BoolVar(&markdown, "markdown", false, "print a reference page of every key in its place")
	command.Flags().BoolVar(&functions, "functions", false, "print a reference page of every SQL function in its place")
	command.MarkFlagsMutuallyExclusive("markdown", "functions")
	return command
}
