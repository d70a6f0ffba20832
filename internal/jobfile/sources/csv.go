package sources

import (
	"fmt"
	"regexp"
	"slices"
	"strings"

	"github.com/sluice/sluice/internal/jobfile/build"
	"github.com/sluice/sluice/internal/jobfile/formats"
	"github.com/sluice/sluice/internal/plan"
	"github.com/sluice/sluice/internal/rows"
	"github.com/sluice/sluice/source"
	"github.com/sluice/sluice/source/file"
)

// A table turns the CSV rows below a header into rows. A cell is text unless the job says otherwise: going by its
// looks would make a number of the id 123 and leave 007 as text, in one column.
type table struct {
	schema            *rows.Schema
	numbers, booleans []string
	// decided says that the job has told its numbers from its texts.
	decided bool
}

func (f *fileSource) table(b *build.Builder) (*rows.Schema, opener) {
	f.Check(b, "csv")
	t := table{formats.Schema(b, f.Columns), f.Numbers, f.Booleans, b.Given(&f.Numbers) || len(f.Columns) > 0}
	declared := rows.Names(t.schema.Declared())
	for i, name := range f.Booleans {
		if slices.Contains(f.Numbers, name) {
			b.Add(&f.Booleans[i], "%s is under both numbers and booleans; choose one", name)
		}
	}
	if i := slices.IndexFunc(declared, func(name string) bool { return slices.Contains(f.Numbers, name) || slices.Contains(f.Booleans, name) }); i >= 0 {
		b.Add(&f.Columns[i].Value, "%s is under numbers or booleans too; keep only its type here", declared[i])
	}
	// Otherwise the question would be asked of each row, and every row skipped.
	if b.GoesOn && !t.decided {
		b.Add(&f.Path, "a job that goes on after bad records must say which CSV columns are numbers; add columns with their types, or numbers: [] if none is")
	}
	comma := f.Comma(b)
	return t.schema, func(config file.Config, _ bool) source.Source[rows.Row] {
		config.Delimiter, config.Decimal, config.Concurrent = comma, map[string]rune{"point": '.', "comma": ','}[f.DecimalMark], true
		config.Columns, config.Numbers = slices.Concat(declared, t.needed()), slices.Clone(t.numbers)
		for _, column := range t.schema.Declared() {
			if plan.Numbers.Has(column.Type.Kind) && t.schema.Wants(column.Name) {
				config.Numbers = append(config.Numbers, column.Name)
			}
		}
		return file.Rows(config, t.bind)
	}
}

func (t table) needed() []string { return slices.Concat(t.numbers, t.booleans, t.schema.Used()) }

type column struct {
	name  string
	index int
	// read is nil for a cell that stays text.
	read func(cell string) (rows.Value, error)
}

func (t table) reader(name string) func(cell string) (rows.Value, error) {
	declared := t.schema.Declared()
	switch i := slices.Index(rows.Names(declared), name); {
	case i >= 0:
		return func(cell string) (rows.Value, error) { return formats.Cell(cell, declared[i].Type), nil }
	case slices.Contains(t.numbers, name):
		return converted(name, rows.Decimal)
	case slices.Contains(t.booleans, name):
		return converted(name, rows.Bool)
	}
	return nil
}

// converted leaves an integer one.
func converted(name string, kind rows.Kind) func(cell string) (rows.Value, error) {
	convert := rows.TypeOf(kind).Converter(nil)
	return func(cell string) (rows.Value, error) {
		if n, ok := rows.ParseNumber(cell); ok && kind == rows.Decimal {
			return n, nil
		}
		v, err := convert(formats.Cell(cell, rows.TypeOf(kind)))
		if err != nil {
			err = rows.Within("column "+name, err)
		}
		return v, err
	}
}

var zeroPadded = regexp.MustCompile(`^\s*0\d`)

func (t table) bind(header []string) (func([]string, *rows.Row) error, error) {
	for _, name := range t.needed() {
		if !slices.Contains(header, name) {
			return nil, fmt.Errorf("the job uses the column %q, but there are only %.200s; check its spelling and the delimiter, or set header: false if the file has none", name, fmt.Sprintf("%q", header))
		}
	}
	var wanted []column
	for i, name := range header {
		if t.schema.Wants(name) {
			wanted = append(wanted, column{name, i, t.reader(name)})
		}
	}
	return func(cells []string, r *rows.Row) (err error) {
		fields := make([]rows.Field, len(wanted))
		var unclear []string
		for i, c := range wanted {
			cell := cells[c.index]
			if c.read != nil {
				fields[i].Name = c.name
				if fields[i].Value, err = c.read(cell); err != nil {
					return err
				}
				continue
			}
			fields[i] = rows.Field{Name: c.name, Value: formats.Cell(cell, rows.TypeOf(rows.Text))}
			if !t.decided && isNumber(cell) {
				unclear = append(unclear, c.name+": decimal")
			}
		}
		if unclear != nil {
			return fmt.Errorf("digits in CSV may be a number or text, such as an id; add columns: {%s} beside the path, with string for those that are text", strings.Join(unclear, ", "))
		}
		*r, err = t.schema.FromFields(fields)
		return err
	}, nil
}

func isNumber(cell string) bool {
	_, ok := rows.ParseNumber(cell)
	return ok && !zeroPadded.MatchString(cell)
}
