package settings

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/goccy/go-yaml/token"
)

type position struct{ line, column int }

var top = position{1, 1}

func positionOf(t *token.Token) position {
	if t == nil {
		return top
	}
	return position{t.Position.Line, t.Position.Column}
}

// A Fault is one thing that is wrong with a file.
type Fault struct {
	File    string `json:"file"`
	Line    int    `json:"line"`
	Column  int    `json:"column"`
	Message string `json:"message"`
}

// A Report is a file's faults in the order of its lines.
type Report []Fault

func (r Report) Error() string {
	lines := make([]string, len(r))
	for i, f := range r {
		lines[i] = fmt.Sprintf("%s:%d:%d: %s", f.File, f.Line, f.Column, f.Message)
	}
	return strings.Join(lines, "\n")
}

// maxFaults keeps a file that is no job file at all from filling the screen.
const maxFaults = 100

// Faults collects what is wrong with one file. It knows each setting by a pointer to its field.
type Faults struct {
	path, text string
	lookupEnv  func(string) (string, bool)
	found      Report
	places     map[any]*place
}

// A place is where a setting stands in the file. One that is left out stands at its parent.
type place struct {
	key    string
	at     position
	parent *place
	given  bool
	// value is that of a single setting, with its variables filled in.
	value string
	span
	// broken says that the setting, or one inside it, has a fault.
	broken bool
}

// TextUnder gives the settings below some keys, in the order of the file and whatever its layout and comments.
func (f *Faults) TextUnder(keys ...string) string {
	var found []*place
	for _, p := range f.places {
		for above := p; above != nil && p.value != ""; above = above.parent {
			if slices.Contains(keys, above.key) && !slices.Contains(found, p) {
				found = append(found, p)
			}
		}
	}
	slices.SortFunc(found, func(a, b *place) int {
		return cmp.Or(a.at.line-b.at.line, a.at.column-b.at.column, cmp.Compare(a.key, b.key))
	})
	var text strings.Builder
	for _, p := range found {
		fmt.Fprintln(&text, p.key, p.value)
	}
	return text.String()
}

func (f *Faults) add(at position, format string, args ...any) {
	next := Fault{f.path, at.line, at.column, fmt.Sprintf(format, args...)}
	if len(f.found) == maxFaults {
		next.Message = fmt.Sprintf("there are more than %d faults; mend these first", maxFaults)
	}
	if len(f.found) <= maxFaults && !slices.Contains(f.found, next) {
		f.found = append(f.found, next)
	}
}

func (f *Faults) addAt(p *place, format string, args ...any) {
	f.add(p.at, format, args...)
	p.markBroken()
}

func (p *place) markBroken() {
	for ; p != nil; p = p.parent {
		p.broken = true
	}
}

func (f *Faults) placeOf(setting any) *place { return cmp.Or(f.places[setting], &place{at: top}) }

// Add notes a fault at a setting, unless it has one already, of which this would be an echo.
func (f *Faults) Add(setting any, format string, args ...any) {
	if p := f.placeOf(setting); !p.broken {
		f.addAt(p, format, args...)
	}
}

// AddAlso notes a fault at a setting, whatever others it has.
func (f *Faults) AddAlso(setting any, format string, args ...any) {
	f.addAt(f.placeOf(setting), format, args...)
}

// Broken says whether a setting, or one inside it, has a fault.
func (f *Faults) Broken(setting any) bool { return f.placeOf(setting).broken }

// Given says whether the file has a value for a setting.
func (f *Faults) Given(setting any) bool { return f.placeOf(setting).given }

// Key returns a setting's key.
func (f *Faults) Key(setting any) string { return f.placeOf(setting).key }

// OnlyWith notes a fault at each of the settings that is given.
func (f *Faults) OnlyWith(condition string, settings ...any) {
	for _, setting := range settings {
		if f.Given(setting) {
			f.Add(setting, "%s applies only with %s", f.Key(setting), condition)
		}
	}
}

// Err returns nil or a [Report].
func (f *Faults) Err() error {
	if len(f.found) == 0 {
		return nil
	}
	slices.SortStableFunc(f.found, func(a, b Fault) int { return cmp.Or(cmp.Compare(a.Line, b.Line), cmp.Compare(a.Column, b.Column)) })
	return f.found
}
