package job

import (
	"cmp"
	"errors"
	"fmt"
	"slices"

	"github.com/goccy/go-yaml/token"
)

type position struct{ line, column int }

func positionOf(t *token.Token) position {
	if t == nil {
		return position{1, 1}
	}
	return position{t.Position.Line, t.Position.Column}
}

// maxFaults keeps a file that is no job file at all from filling the screen.
const maxFaults = 20

// faults collects what is wrong with one file.
type faults struct {
	path  string
	found []fault
}

type fault struct {
	at      position
	message string
}

func (f *faults) add(at position, format string, args ...any) {
	if next := (fault{at, fmt.Sprintf(format, args...)}); len(f.found) < maxFaults && !slices.Contains(f.found, next) {
		f.found = append(f.found, next)
	}
}

func (f *faults) err() error {
	slices.SortStableFunc(f.found, func(a, b fault) int {
		return cmp.Or(cmp.Compare(a.at.line, b.at.line), cmp.Compare(a.at.column, b.at.column))
	})
	errs := make([]error, len(f.found))
	for i, fault := range f.found {
		errs[i] = fmt.Errorf("%s:%d:%d: %s", f.path, fault.at.line, fault.at.column, fault.message)
	}
	return errors.Join(errs...)
}
