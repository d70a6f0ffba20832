package cli

import (
	"errors"

	"github.com/spf13/cobra"
)

// addCompletion amends cobra's own command, which would answer a misspelt shell with its help and exit code 0.
func addCompletion(root *cobra.Command) {
	root.InitDefaultCompletionCmd()
	command, _, _ := root.Find([]string{"completion"}) // it was just added
	command.Example = "  source <(sluice completion bash)\n  sluice completion fish > ~/.config/fish/completions/sluice.fish"
	command.Args = cobra.ArbitraryArgs
	command.RunE = func(*cobra.Command, []string) error {
		return errors.New("give one of the shells bash, zsh, fish and powershell, as in: sluice completion bash")
	}
}

func completeJobFiles(*cobra.Command, []string, string) ([]cobra.Completion, cobra.ShellCompDirective) {
	return []cobra.Completion{"yaml", "yml"}, cobra.ShellCompDirectiveFilterFileExt
}
