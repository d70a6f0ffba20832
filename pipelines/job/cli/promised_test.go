package cli

import (
	"encoding/json"
	"fmt"
	"io"
	"slices"
	"strings"
	"testing"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/sluice/sluice/internal/testkit"
)

const promised = "../../../internal/release/promised/"

func TestTheFlagsAreAsPromised(t *testing.T) {
	isolated := &app{stdout: io.Discard, stderr: io.Discard}
	testkit.WantPromised(t, promised+"flags.txt", flagsOf(isolated.rootCommand()))
}

func flagsOf(command *cobra.Command) []string {
	lines := []string{command.CommandPath()}
	command.LocalFlags().VisitAll(func(f *pflag.Flag) {
		lines = append(lines, fmt.Sprintf("%s --%s %s, default %q", command.CommandPath(), f.Name, f.Value.Type(), f.DefValue))
		if f.Shorthand != "" {
			lines = append(lines, fmt.Sprintf("%s -%s for --%s", command.CommandPath(), f.Shorthand, f.Name))
		}
	})
	for _, sub := range command.Commands() {
		lines = append(lines, flagsOf(sub)...)
	}
	return lines
}

// A shape is the part of a JSON Schema that a job file depends on.
type shape struct {
	Ref                     string `json:"$ref"`
	Default                 string
	Enum, Required          []string
	Items                   *shape
	AllOf, AnyOf            []*shape
	Properties, Definitions map[string]*shape
	AdditionalProperties    json.RawMessage
}

func TestTheJobFileKeysAreAsPromised(t *testing.T) {
	var root shape
	testkit.Must(t, json.Unmarshal([]byte(start(t, "schema").want(0).stdout.String()), &root))
	lines := root.facts(t, "job")
	for name, section := range root.Definitions {
		lines = append(lines, section.facts(t, name)...)
	}
	testkit.WantPromised(t, promised+"keys.txt", lines)
}

// facts calls a key optional and not required, so that a line is lost only by a change that breaks a file.
func (s *shape) facts(t *testing.T, path string) (lines []string) {
	if s == nil {
		return nil
	}
	if section, found := strings.CutPrefix(s.Ref, "#/definitions/"); found {
		lines = append(lines, path+" holds "+section)
	}
	if s.Default != "" {
		lines = append(lines, path+" defaults to "+s.Default)
	}
	for _, value := range s.Enum {
		lines = append(lines, path+" takes "+value)
	}
	for name, property := range s.Properties {
		if lines = append(lines, path+"."+name); !slices.Contains(s.Required, name) {
			lines = append(lines, path+"."+name+" is optional")
		}
		lines = append(lines, property.facts(t, path+"."+name)...)
	}
	if s.Items != nil {
		lines = append(lines, path+" takes a list")
	}
	if strings.HasPrefix(string(s.AdditionalProperties), "{") {
		var named shape
		testkit.Must(t, json.Unmarshal(s.AdditionalProperties, &named))
		lines = append(append(lines, path+".*"), named.facts(t, path+".*")...)
	}
	for _, form := range slices.Concat(s.AllOf, s.AnyOf) {
		lines = append(lines, form.facts(t, path)...)
	}
	return lines
}
