package sources

import (
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/sluice/sluice/internal/jobfile/build"
	"github.com/sluice/sluice/internal/jobfile/record"
)

// columns turns CSV rows into records. A cell is text unless the job says otherwise: going by its
// looks would make a number of the id 123 and leave 007 as text, in one column.
type columns struct {
	used              *record.Usage
	numbers, booleans []string
	// decided says that the job lists its numbers, if only as none.
	decided bool
}

func (f *fileSource) columns(s build.Scope, usage *record.Usage) columns {
	for i, name := range f.Booleans {
		if slices.Contains(f.Numbers, name) {
			s.Add(&f.Booleans[i], "%s is under both numbers and booleans; choose one", name)
		}
	}
	return columns{usage, f.Numbers, f.Booleans, s.Given(&f.Numbers)}
}

type column struct {
	name    string
	index   int
	convert func(cell string) (any, error)
}

func (c columns) bind(header []string) (func([]string, *record.Record) error, error) {
	for _, name := range slices.Concat(c.numbers, c.booleans, c.used.Expected()) {
		if !slices.Contains(header, name) {
			return nil, fmt.Errorf("the job uses the column %q, but there are only %.200s; check its spelling and case, the delimiter, and that no title is above the header", name, fmt.Sprintf("%q", header))
		}
	}
	var wanted []column
	for i, name := range header {
		switch {
		case !c.used.Whole && c.used.Find(name) == nil:
		case slices.Contains(c.numbers, name):
			wanted = append(wanted, column{name, i, numberIn})
		case slices.Contains(c.booleans, name):
			wanted = append(wanted, column{name, i, booleanIn})
		default:
			wanted = append(wanted, column{name, i, nil})
		}
	}
	return func(cells []string, r *record.Record) (err error) {
		fields := make([]record.Field, len(wanted))
		var unclear []string
		for i, col := range wanted {
			fields[i].Name = col.name
			switch cell, trimmed := cells[col.index], strings.TrimSpace(cells[col.index]); {
			case col.convert == nil:
				fields[i].Value = cell
				if !c.decided && numberForm.MatchString(trimmed) && !zeroPadded.MatchString(trimmed) {
					unclear = append(unclear, strconv.Quote(col.name))
				}
			case trimmed != "":
				if fields[i].Value, err = col.convert(trimmed); err != nil {
					return fmt.Errorf("column %q holds %.40q: %w", col.name, cell, err)
				}
			}
		}
		if list := strings.Join(unclear, ", "); list != "" {
			return fmt.Errorf("digits in CSV may be a number or text, such as an id; add numbers: [%s] beside the path, leaving out the columns that are text", list)
		}
		*r = record.New(fields, nil)
		return nil
	}, nil
}

var (
	numberForm = regexp.MustCompile(`^[+-]?(\d+\.?\d*|\.\d+)([eE][+-]?\d+)?$`)
	zeroPadded = regexp.MustCompile(`^0\d`)
)

func numberIn(cell string) (any, error) {
	if !numberForm.MatchString(cell) {
		return nil, errors.New("it must be a number such as 1234.5, with no unit and no separator of thousands; mend the cell, or take the column off numbers")
	}
	n := record.Number(cell)
	if _, big := n.(record.Big); big {
		return nil, errors.New("it does not fit in 64 bits; take the column off numbers")
	}
	return n, nil
}

func booleanIn(cell string) (any, error) {
	truth, err := strconv.ParseBool(cell)
	if err != nil {
		return nil, errors.New("it must be true, false, 1 or 0; mend the cell, or take the column off booleans")
	}
	return truth, nil
}
