package parquet

import (
	"errors"
	"fmt"
	"slices"
	"strconv"

	"github.com/sluice/sluice/internal/rows/times"
	"github.com/sluice/sluice/sink/internal/decimal"
	"github.com/sluice/sluice/sink/internal/rolling"
)

// Readers make a column of a folder such as shop=north. Arrow then refuses a file that has that column too, and
// others take the folder's value for it. So the file leaves the column out, and the folder must hold its value.

// inFolders returns the check of that for each record, or nil if no folder has the name of a column.
func inFolders[T any](columns []rolling.Column[T], names []string) (func(path string, value T) error, error) {
	var shared []rolling.Column[T]
	for _, column := range columns {
		if !slices.Contains(names, column.Name) {
			continue
		}
		if column.Kind == rolling.Time {
			return nil, fmt.Errorf("readers of Parquet would take the folder %s= for the column %[1]s, and lose its time: give the folder another name", column.Name)
		}
		shared = append(shared, column)
	}
	switch len(shared) {
	case 0:
		return nil, nil
	case len(columns):
		return nil, errors.New("every Parquet column has the name of a folder, which leaves nothing for the files: add a column, or give a folder another name")
	}
	return func(path string, value T) error {
		for _, column := range shared {
			cell, err := column.Get(value)
			if err != nil {
				return err
			}
			if text, _ := rolling.FolderValue(path, column.Name); !holds(text, column.Kind, &cell) {
				return fmt.Errorf("readers of Parquet would take the folder's %q for the column %s, which has another value: give the folder another name", text, column.Name)
			}
		}
		return nil
	}, nil
}

// holds says whether the text of a folder is the value of a cell.
func holds(text string, kind rolling.Kind, cell *rolling.Cell) bool {
	switch {
	case cell.Null:
		return text == ""
	case kind == rolling.Int:
		return sameNumber(text, strconv.FormatInt(cell.Int, 10))
	case kind == rolling.Decimal:
		return sameNumber(text, cell.Text)
	case kind == rolling.Float:
		n, err := strconv.ParseFloat(text, 64)
		return err == nil && n == cell.Float
	case kind == rolling.Bool:
		truth, err := strconv.ParseBool(text)
		return err == nil && truth == cell.Bool
	case kind == rolling.Date:
		year, month, day, ok := times.ParseDate(text)
		return ok && year == cell.Time.Year() && month == cell.Time.Month() && day == cell.Time.Day()
	case kind == rolling.Bytes:
		return text == string(cell.Bytes)
	}
	return text == cell.Text
}

func sameNumber(a, b string) bool {
	x, okX := decimal.Parse(a)
	y, okY := decimal.Parse(b)
	x.Fraction, y.Fraction = x.Fraction[:x.Scale()], y.Fraction[:y.Scale()]
	return okX && okY && x == y
}

// fieldsIn marks the fields that a file's own folder holds. That may be one of an earlier run's settings.
func fieldsIn(folder string, all []field) []field {
	fields, rest := slices.Clone(all), 0
	for i, f := range fields {
		_, named := rolling.FolderValue(folder, f.name)
		fields[i].inFolder = named && f.kind != rolling.Time
		if !fields[i].inFolder {
			rest++
		}
	}
	if rest == 0 {
		return all
	}
	return fields
}
