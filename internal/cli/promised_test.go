package cli

import (
	"cmp"
	"encoding/json"
	"fmt"
	"io"
	"maps"
	"reflect"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/sluice/sluice/internal/cli/bench"
	"github.com/sluice/sluice/internal/engine/admin"
	"github.com/sluice/sluice/internal/jobfile/settings"
	"github.com/sluice/sluice/internal/observe"
	"github.com/sluice/sluice/internal/plan"
	"github.com/sluice/sluice/internal/rows"
	"github.com/sluice/sluice/internal/testing/testkit"
)

const promised = "../testing/release/promised/"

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

func TestTheNamesInExpressionsAreAsPromised(t *testing.T) {
	var lines []string
	for form, names := range map[string][]string{
		"%s()": plan.Functions(), "aggregate %s()": plan.MeasureFunctions, "$meta.%s": slices.Collect(maps.Keys(rows.MetadataFields)),
	} {
		for _, name := range names {
			lines = append(lines, fmt.Sprintf(form, name))
		}
	}
	testkit.WantPromised(t, promised+"expressions.txt", lines)
}

func TestTheKeysOfJSONOutputAreAsPromised(t *testing.T) {
	var lines []string
	for output, form := range map[string]any{
		"bench": bench.Result{}, "doctor": diagnosis{}, "inspect": admin.Contents{}, "lint": settings.Report{}, "reset": resetReport{},
		"retire": retirement{}, "status": admin.Status{}, "tail": envelope{}, "version": version{}, "/status": observe.Status{},
	} {
		lines = append(lines, keysOf(reflect.TypeOf(form), output)...)
	}
	testkit.WantPromised(t, promised+"json.txt", lines)
}

func keysOf(form reflect.Type, path string) (lines []string) {
	switch kind := form.Kind(); {
	case kind == reflect.Pointer:
		return keysOf(form.Elem(), path)
	case kind == reflect.Slice && form.Elem().Kind() != reflect.Uint8:
		return keysOf(form.Elem(), path+"[]")
	case kind == reflect.Map:
		return keysOf(form.Elem(), path+".*")
	case form == reflect.TypeFor[time.Time]():
		return []string{path + " time"}
	case kind != reflect.Struct:
		return []string{path + " " + kind.String()}
	}
	for field := range form.Fields() {
		if name, _, _ := strings.Cut(field.Tag.Get("json"), ","); field.Anonymous && name == "" {
			lines = append(lines, keysOf(field.Type, path)...)
		} else if field.IsExported() && name != "-" {
			lines = append(lines, keysOf(field.Type, path+"."+cmp.Or(name, field.Name))...)
		}
	}
	return lines
}

// A shape is the part of a JSON Schema that a job file depends on.
type shape struct {
	Ref                     string `json:"$ref"`
	Default                 string
	Type, Enum, Required    []string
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
	for _, kind := range s.Type {
		lines = append(lines, path+" may be of the type "+kind)
	}
	for _, value := range s.Enum {
		lines = append(lines, path+" takes "+value)
	}
	for name, property := range s.Properties {
		lines = append(lines, path+"."+name)
		if !slices.Contains(s.Required, name) {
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
