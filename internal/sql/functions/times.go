package functions

import (
	"fmt"
	"time"

	"github.com/sluice/sluice/internal/plan"
	"github.com/sluice/sluice/internal/rows"
	"github.com/sluice/sluice/internal/rows/times"
)

// A calendar has the zone in which the parts of times are read.
type calendar struct{ zone *time.Location }

const defaultPattern = "yyyy-MM-dd HH:mm:ss"

func (c calendar) functions() []plan.Function {
	all := []plan.Function{
		c.clock("PROCTIME()", Timestamp, "The time at which the row is processed. CURRENT_TIMESTAMP, LOCALTIMESTAMP and NOW() are the same", rows.OfTime),
		c.clock("CURRENT_DATE()", Date, "The day of that time. In SQL it needs no brackets", rows.OfDate),
		declare("EXTRACT(text, moment)", gives(BigInt), "Written EXTRACT(HOUR FROM time). The parts are the functions below, MILLISECOND, DOW, DOY, ISODOW and EPOCH", func(a plan.Args) (rows.Value, error) {
			return c.extract(a[0].Text(), a[1])
		}),
	}
	for _, part := range [...]struct{ name, doc string }{
		{"YEAR", "Of a time or a date"}, {"QUARTER", "1 to 4"}, {"MONTH", "1 to 12"}, {"WEEK", "As ISO 8601 counts, 1 to 53"}, {"DAYOFYEAR", "1 to 366"},
		{"DAYOFMONTH", "1 to 31. DAY is the same"}, {"DAYOFWEEK", "1 for Sunday, to 7"}, {"HOUR", "0 to 23"}, {"MINUTE", "0 to 59"}, {"SECOND", "0 to 59"},
	} {
		all = append(all, declare(part.name+"(moment)", gives(BigInt), part.doc, func(a plan.Args) (rows.Value, error) { return c.extract(part.name, a[0]) }))
	}
	return append(all,
		declare("FLOOR_TO(time, text)", likeFirst, "Written FLOOR(time TO HOUR): the start of its unit. A week begins on Sunday", c.rounding(false)),
		declare("CEIL_TO(time, text)", likeFirst, "Written CEIL(time TO HOUR)", c.rounding(true)),
		declare("TIMESTAMPADD(text, integer, time)", addedType, "Written TIMESTAMPADD(DAY, 3, time). A month after 31 January is the last of February", c.add),
		declare("TIMESTAMPDIFF(text, moment, moment)", gives(Int), "Written TIMESTAMPDIFF(MINUTE, from, to): the whole units between them", c.difference),
		declare("DATE_FORMAT(moment, pattern)", gives(Text), "As text, by a pattern such as 'yyyy-MM-dd HH:mm'", func(a plan.Args) (rows.Value, error) {
			at, err := c.read(a[0])
			if err != nil {
				return null, err
			}
			return format(at, a[1].Text())
		}),
		declare("TO_TIMESTAMP(text, pattern?)", gives(Timestamp), "Reads a time", c.parsing(rows.OfTime)),
		declare("TO_DATE(text, pattern?)", gives(Date), "Reads a date", c.parsing(rows.OfDate)),
		declare("TO_TIMESTAMP_LTZ(number, integer?)", gives(Timestamp), "The time so many milliseconds after 1970, or with a precision of 0 seconds", c.fromEpoch),
		declare("FROM_UNIXTIME(integer, pattern?)", gives(Text), "The time so many seconds after 1970, as text", func(a plan.Args) (rows.Value, error) {
			at, err := c.fromEpoch(plan.Args{a[0], rows.OfInt(0)})
			if err != nil {
				return null, err
			}
			return format(at.Time(), textOr(a[1], defaultPattern))
		}),
		declare("UNIX_TIMESTAMP(moment, pattern?)", gives(BigInt), "The seconds since 1970. With no argument, those until now", c.parsing(func(at time.Time) rows.Value { return rows.OfInt(at.Unix()) })),
		declare("CONVERT_TZ(text, zone, zone)", gives(Text), "What the clocks in the second zone show when those in the first show this", convertZone),
	)
}

func (c calendar) clock(usage string, t rows.Type, doc string, valueOf func(time.Time) rows.Value) plan.Function {
	f := declare(usage, gives(t), doc, func(plan.Args) (rows.Value, error) {
		return valueOf(time.Now().Truncate(time.Millisecond).In(c.zone)), nil
	})
	f.IsVolatile = true
	return f
}

// read leaves a date in its own zone, where it is that day.
func (c calendar) read(v rows.Value) (time.Time, error) {
	if v.Kind() == rows.Text {
		at, err := times.Parse(v.Text(), c.zone)
		if err != nil {
			err = fmt.Errorf("%s is no time: %w", v.Describe(), err)
		}
		return at.In(c.zone), err
	} else if v.Kind() == rows.Date {
		year, month, day := v.Time().Date()
		return rows.OfDate(time.Date(year, month, day, 12, 0, 0, 0, c.zone)).Time(), nil
	}
	return v.Time().In(c.zone), nil
}

func (c calendar) parsing(valueOf func(time.Time) rows.Value) body {
	return func(a plan.Args) (rows.Value, error) {
		if a[1].IsNull() || a[0].Kind() != rows.Text {
			at, err := c.read(a[0])
			return valueOf(at), err
		}
		pattern, err := plan.Pattern(a[1].Text())
		if err != nil {
			return null, err
		}
		at, err := pattern.Parse(a[0].Text(), c.zone)
		if err != nil {
			err = fmt.Errorf("%s is no time: %w", a[0].Describe(), err)
		}
		return valueOf(at.In(c.zone)), err
	}
}

func format(at time.Time, text string) (rows.Value, error) {
	pattern, err := plan.Pattern(text)
	if err != nil {
		return null, err
	}
	return rows.OfText(pattern.Format(at)), nil
}

func (c calendar) fromEpoch(a plan.Args) (rows.Value, error) {
	scale, isKnown := map[int]int{0: 1000, 3: 1}[integer(a[1], 3)]
	if !isKnown {
		return null, fmt.Errorf("the precision is %s; it must be 0 for seconds, or 3 for milliseconds", a[1])
	}
	exact, _ := rows.Multiply(a[0].AsDecimal(), rows.OfInt(scale))
	whole, _ := exact.Round(0, rows.Floor)
	n, fits := whole.AsInt()
	if !fits {
		return null, errYears
	}
	return inYears(rows.OfTime(time.UnixMilli(n).In(c.zone)))
}

func convertZone(a plan.Args) (rows.Value, error) {
	from, err := times.Zone(a[1].Text())
	if err != nil {
		return null, err
	}
	to, err := times.Zone(a[2].Text())
	if err != nil {
		return null, err
	}
	at, err := calendar{from}.read(a[0])
	return rows.OfText(at.In(to).Format(time.DateTime)), err
}
