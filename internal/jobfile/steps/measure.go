package steps

import (
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/sluice/sluice/internal/jobfile/build"
	"github.com/sluice/sluice/internal/plan"
	"github.com/sluice/sluice/internal/plan/spelling"
)

// A measure is one field of an aggregate, such as sum(cents).
type measure struct {
	function string
	argument build.Expression
	rank     float64
}

var (
	callForm  = regexp.MustCompile(`(?s)^\s*(\w+)\s*\((.*)\)\s*$`)
	rankForm  = regexp.MustCompile(`(?s)^(.*),\s*(0?\.\d+|0|1|1\.0+)\s*$`)
	errNoCall = errors.New("write one call, such as sum(cents) or count(); to compute with its result, add a set step after this one")
)

func (*measure) Form() string { return "aggregate function" }

func (m *measure) UnmarshalText(text []byte) error {
	parts := callForm.FindStringSubmatch(string(text))
	if parts == nil {
		return errNoCall
	}
	function, argument := strings.ToLower(parts[1]), strings.TrimSpace(parts[2])
	switch {
	case !slices.Contains(plan.MeasureFunctions, function):
		return fmt.Errorf("there is no such function; %s", spelling.Suggest(function, "the functions", plan.MeasureFunctions))
	case function == "count" && (argument == "" || argument == "*"):
		argument = "true"
	case function == "quantile":
		parts = rankForm.FindStringSubmatch(argument)
		if parts == nil {
			return errors.New("write quantile(expression, rank), with a rank from 0 to 1 such as 0.99")
		}
		argument = parts[1]
		m.rank, _ = strconv.ParseFloat(parts[2], 64)
	}
	err := m.argument.UnmarshalText([]byte(argument))
	if closing := strings.Index(argument, ")"); err != nil && closing >= 0 && !strings.Contains(argument[:closing], "(") {
		return errNoCall
	}
	m.function = function
	return err
}

func (m *measure) plan(s build.Scope, name string, onTable bool) plan.Measure {
	planned := plan.Measure{Name: name, Function: m.function, Argument: s.Compile(&m.argument, m), Rank: m.rank}
	if err := planned.Check(); err != nil {
		s.Add(m, "%v", err)
	}
	if slices.Contains([]string{"count", "sum", "avg", "quantile"}, m.function) {
		s.NeedFinal(m)
		if !onTable {
			s.NeedRecords(m)
		}
	}
	if err := planned.CheckOnTable(); onTable && err != nil {
		s.Add(m, "%v", err)
	}
	return planned
}
