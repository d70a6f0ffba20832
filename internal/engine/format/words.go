package format

import (
	"cmp"
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/sluice/sluice/internal/state"
)

// This file puts signatures, which are made of Go's types, into the job's own terms.

var (
	// A label is a part of a signature that the job has given, such as a measure or a condition of its query.
	label = regexp.MustCompile(`"(?:[^"\\]|\\.)*"`)
	// A kind is the start of a signature.
	kind      = regexp.MustCompile(`^(?:table join|totals|latest rows|current rows|(?:[^,"]|"[^"]*")*)`)
	totals    = regexp.MustCompile(`^(?:tumbling|sliding|cumulating|running)\b`)
	zone      = regexp.MustCompile(` in "([^"]*)" -?\d+`)
	zeroUnits = regexp.MustCompile(`(\dh)0m0s|(\dm)0s`)
	kinds     = strings.NewReplacer(
		"tumbling ", "tumbling windows of ", "sliding ", "sliding windows of ", "cumulating ", "cumulating windows of ", "sessions ", "sessions with a gap of ",
		"counted ", "windows that count to ", "running", "running totals", "process", "a handler's state", "deduplicate", "keys that were seen",
		"totals", "totals of a table", "latest rows", "rows of a table", "current rows", "rows of a table", "table join", "a join of tables",
	)
)

func (s Stage) kind() string {
	return kinds.Replace(zeroUnits.ReplaceAllString(zone.ReplaceAllString(kind.FindString(s.State), " in $1"), "$1$2"))
}

// HasTotals is true of an aggregate of a stream, unless its windows depend on the records.
func (s Stage) HasTotals() bool { return totals.MatchString(s.State) }

// labels leaves out the names that Sluice's own operators give their state. A table quotes all of its signature, with the labels inside.
func (s Stage) labels() []string {
	rest := s.State[len(kind.FindString(s.State)):]
	if s.History != "" {
		rest = strings.Join(labelsIn(rest), " ")
	}
	return slices.DeleteFunc(labelsIn(rest), func(text string) bool {
		return !strings.HasPrefix(s.State, "process") && !strings.ContainsAny(text, " (")
	})
}

func labelsIn(signature string) (labels []string) {
	for _, quoted := range label.FindAllString(signature, -1) {
		text, _ := strconv.Unquote(quoted)
		labels = append(labels, strings.ReplaceAll(text, "count(true)", "count()"))
	}
	return labels
}

// Describe says what the stage keeps.
func (s Stage) Describe() string {
	if labels := slices.Concat(s.labels(), labelsIn(s.Key)); len(labels) > 0 {
		return s.kind() + ": " + strings.Join(labels, ", ")
	}
	return s.kind()
}

// differences says how what a stage keeps has changed, in words that can follow its name. Names gives the fields that hold its measures.
func differences(was, is Stage, names map[string]string) string {
	fields := describeFields(state.Change{Was: was.State, Is: is.State}, names)
	switch {
	case was.Key != is.Key:
		return cmp.Or(compareLabels(labelsIn(was.Key), labelsIn(is.Key)), "its key has another type")
	case was.kind() != is.kind():
		return fmt.Sprintf("it kept %s, and now keeps %s", was.kind(), is.kind())
	case fields != "":
		return fields
	}
	return cmp.Or(compareLabels(was.labels(), is.labels()), "it keeps values of another type")
}

func describeFields(change state.Change, names map[string]string) string {
	var texts []string
	for _, field := range change.Fields() {
		name := field.Name
		if first, _, isRepeat := strings.Cut(name, ")"+state.Again); isRepeat && field.How == state.Added {
			texts = append(texts, "a further "+first+") was added")
			continue
		} else if field.IsMeasure {
			name = cmp.Or(names[name], "with "+strings.ReplaceAll(name, "count(true)", "count()"))
		}
		texts = append(texts, "the field "+name+[...]string{state.Added: " was added", state.Removed: " was removed", state.Retyped: " has another type"}[field.How])
	}
	return strings.Join(texts, " and ")
}

// compareLabels quotes the words around the first difference. It gives nothing if there is none.
func compareLabels(was, is []string) string {
	const before, after = 6, 12
	old, next, first := strings.Fields(strings.Join(was, " ")), strings.Fields(strings.Join(is, " ")), 0
	if slices.Equal(old, next) {
		return ""
	}
	for first < min(len(old), len(next)) && old[first] == next[first] {
		first++
	}
	excerpt := func(all []string) string {
		text := strings.Join(all[max(first-before, 0):min(first+after, len(all))], " ")
		if first > before {
			text = "… " + text
		}
		if first+after < len(all) {
			text += " …"
		}
		return text
	}
	return fmt.Sprintf("it was %q and is now %q", excerpt(old), excerpt(next))
}
