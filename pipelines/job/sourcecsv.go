package job

import (
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"
)

// columns turns CSV rows into records. A cell is text unless the job says otherwise: going by its
// looks would make a number of the id 123 and leave 007 as text, in one column.
type columns struct {
	used              *usedFields
	numbers, booleans []string
	// decided says that the job lists its numbers, if only as none.
	decided bool
}

func (b *builder) columns(spec *fileSourceSpec) columns {
	c := columns{used: b.used, booleans: values(spec.Booleans), decided: spec.Numbers != nil}
	if c.decided {
		c.numbers = values(*spec.Numbers)
	}
	for _, s := range spec.Booleans {
		if slices.Contains(c.numbers, s.value) {
			b.add(s.at, "%s is under both numbers and booleans; choose one", s.value)
		}
	}
	return c
}

type column struct {
	name    string
	index   int
	convert func(cell string) (any, error)
}

func (c columns) bind(header []string) (func([]string, *record) error, error) {
	for _, name := range slices.Concat(c.numbers, c.booleans, c.used.names) {
		if !slices.Contains(header, name) && !slices.Contains(c.used.locals, name) {
			return nil, fmt.Errorf("the job uses the column %q, but there are only %.200s; check its spelling and case, the delimiter,, and that no title is above the header", name, fmt.Sprintf("%q", header))
		}
	}
	var wanted []column
	for i, name := range header {
		switch {
		case !c.used.all && !c.used.original && !slices.Contains(c.used.names, name):
		case slices.Contains(c.numbers, name):
			wanted = append(wanted, column{name, i, numberIn})
		case slices.Contains(c.booleans, name):
			wanted = append(wanted, column{name, i, booleanIn})
		default:
			wanted = append(wanted, column{name, i, nil})
		}
	}
	return func(cells []string, r *record) (err error) {
		r.fields, r.order = make(map[string]any, len(wanted)), header
		var unclear []string
		for _, col := range wanted {
			switch cell, trimmed := cells[col.index], strings.TrimSpace(cells[col.index]); {
			case col.convert == nil:
				if r.fields[col.name] = cell; !c.decided && numberForm.MatchString(trimmed) && !zeroPadded.MatchString(trimmed) {
					unclear = append(unclear, strconv.Quote(col.name))
				}
			case trimmed == "":
				r.fields[col.name] = nil
			default:
				if r.fields[col.name], err = col.convert(trimmed); err != nil {
					return fmt.Errorf("column %q holds %.40q: %w", col.name, cell, err)
				}
			}
		}
		if list := strings.Join(unclear, ", "); list != "" {
			return fmt.Errorf("digits in CSV may be a number or text, such as an id; add numbers: [%s] beside the path, leaving out the columns that are text", list)
		}
		return nil
	}, nil
}

var (
	numberForm = regexp.MustCompile(`^[+-]?(\d+\.?\d*|\.\d+)([eE][+-]?\d+)?$`)
	zeroPadded = regexp.MustCompile(`^0\d`)
)

func numberIn(cell string) (any, error) {
	if n, err := strconv.Atoi(cell); err == nil {
		return n, nil
	}
	if !numberForm.MatchString(cell) {
		return nil, errors.New("it must be a number such as 1234.5, with no unit and no separator of thousands; mend the cell, or take the column off numbers")
	}
	return convertNumber([]byte(cell))
}

func booleanIn(cell string) (any, error) {
	truth, err := strconv.ParseBool(cell)
	if err != nil {
		return nil, errors.New("it must be true, false, 1 or 0; mend the cell, or take the column off booleans")
	}
	return truth, nil
}
