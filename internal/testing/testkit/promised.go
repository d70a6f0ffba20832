package testkit

import (
	"os"
	"slices"
	"strings"
	"testing"
)

// WantPromised compares what users can rely on, one fact a line, with the file that records it.
// RECORD=1 adds new lines to the file. It never takes one out, since that is a break.
func WantPromised(t testing.TB, path string, present []string) {
	t.Helper()
	text, err := os.ReadFile(path)
	Must(t, err)
	recorded := strings.FieldsFunc(string(text), func(r rune) bool { return r == '\n' || r == '\r' })
	if gone := without(recorded, present); len(gone) > 0 {
		t.Errorf("%s promises these, and users' programs break without them:\n%s", path, strings.Join(gone, "\n"))
	}
	added := without(present, recorded)
	switch {
	case len(added) == 0:
	case os.Getenv("RECORD") == "1":
		all := slices.Compact(slices.Sorted(slices.Values(append(recorded, added...))))
		Must(t, os.WriteFile(path, []byte(strings.Join(all, "\n")+"\n"), 0o644))
	default:
		t.Errorf("these are new; if they are meant for good, add them to %s with make record:\n%s", path, strings.Join(added, "\n"))
	}
}

func without(lines, others []string) []string {
	return slices.DeleteFunc(slices.Clone(lines), func(line string) bool { return slices.Contains(others, line) })
}
