package format

import (
	"fmt"
	"regexp"
	"slices"
	"strings"
)

// A label is the part of a signature that is in the job's own terms, such as a condition of its query. The rest names Go's types.
var label = regexp.MustCompile(`"(?:[^"\\]|\\.)*"`)

// compareLabels quotes the words around the first difference. It gives nothing if there is none.
func compareLabels(was, is string) string {
	const before, after = 6, 12
	words := func(signature string) []string {
		return strings.Fields(strings.NewReplacer(`\`, "", `"`, " ").Replace(strings.Join(label.FindAllString(signature, -1), "")))
	}
	old, next, first := words(was), words(is), 0
	if slices.Equal(old, next) || len(old) == 0 || len(next) == 0 {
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
	return fmt.Sprintf("was %q and is now %q", excerpt(old), excerpt(next))
}
