package mysql

import (
	"fmt"
	"regexp"
	"strconv"
	"time"
	"unicode/utf8"

	"github.com/sluice/sluice/sink/internal/row"
	"github.com/sluice/sluice/sink/internal/sqlsink"
)

var (
	numberForm = regexp.MustCompile(`^[-+]?(\d+\.?\d*|\.\d+)([eE][-+]?\d+)?$`)
	timeForm   = regexp.MustCompile(`^\d{4}-\d\d-\d\d([ T]\d\d:\d\d:\d\d(\.\d+)?)?$`)
)

func appendArguments(args []any, run sqlsink.Run) ([]any, error) {
	columns := run.For(run.Op)
	for _, record := range run.Records {
		values := row.ValuesOf(record)
		for i := range columns {
			compared := run.Op == row.Delete || run.UpdatesFirst() && i < run.Layout.Keys
			arg, err := argument(&columns[i], values.NextGiven(), run.Zone, compared)
			if err != nil {
				return args, err
			}
			args = append(args, arg)
		}
	}
	return args, nil
}

// argument refuses what the server would quietly make into another value, even in strict mode: it
// rounds 1.5 for an integer column, and a delete of the key "1x" or "x" may remove row 1 or row 0.
// A value is compared if the statement finds a row by it.
func argument(column *sqlsink.Column, value row.Value, zone *time.Location, compared bool) (any, error) {
	if value.Kind == row.Null && column.FillsNull {
		return nil, sqlsink.Refuse(fmt.Errorf("column %s is NOT NULL, and the record has no time for it", column.Name))
	}
	if value.Kind == row.Null {
		return nil, nil
	}
	text, err := column.Text(value, zone)
	switch class := column.Class; {
	case err != nil:
		return nil, err
	case class == sqlsink.Integer:
		if n, err := strconv.ParseInt(string(text), 10, 64); err == nil {
			return n, nil
		}
		if n, err := strconv.ParseUint(string(text), 10, 64); err == nil {
			return n, nil
		}
		return nil, column.Refuse(value, "a whole number of up to 64 bits")
	case column.MaxBytes > 0 && len(text) > column.MaxBytes:
		return nil, column.Refuse(value, fmt.Sprint("up to ", column.MaxBytes, " bytes"))
	case !compared || class == sqlsink.Binary:
	case class == sqlsink.Decimal && !numberForm.Match(text):
		return nil, column.Refuse(value, "a number")
	case (class == sqlsink.WallClock || class == sqlsink.Instant) && !timeForm.Match(text):
		return nil, column.Refuse(value, "a time")
	case !utf8.Valid(text):
		return nil, column.Refuse(value, "UTF-8 text")
	}
	return text, nil
}
