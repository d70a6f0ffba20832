package scalar

import (
	"fmt"
	"strings"

	"github.com/sluice/sluice/internal/rows"
)

// longestPath keeps the error for a deeply nested value readable.
const longestPath = 200

type placed struct {
	path  string
	cause error
}

func (p *placed) Error() string {
	path := strings.TrimPrefix(p.path, ".")
	if len(path) > longestPath {
		path = strings.ToValidUTF8(path[:longestPath], "") + "..."
	}
	return rows.Within(path, p.cause).Error()
}

func (p *placed) Unwrap() error { return p.cause }

// Within says where an error was met: in ".field" or in "[item]". Unlike [rows.Within], it joins the places of any error into one path.
func Within(place string, err error) error {
	if inner, ok := err.(*placed); ok { //nolint:errorlint // One that is wrapped has more to say.
		return &placed{place + inner.path, inner.cause}
	}
	return &placed{place, err}
}

// Misfit is the error for a value that is not what its field takes.
func Misfit(v rows.Value, wanted string) error {
	return fmt.Errorf("it is %s, but must be %s", v.Describe(), wanted)
}
