package cli

import (
	"bufio"
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"math"

	"github.com/sluice/sluice/internal/jobfile/build"
	"github.com/sluice/sluice/internal/jobfile/formats"
	"github.com/sluice/sluice/internal/jobfile/sources"
	"github.com/sluice/sluice/internal/rows"
	"github.com/sluice/sluice/internal/rows/infer"
	"github.com/sluice/sluice/source"
	"github.com/sluice/sluice/source/file"
)

// guessedFrom is how many messages or rows the types of columns are guessed from.
const guessedFrom = 1000

var errNoFields = errors.New("there is no record with a field")

// guessFromTopic reads the last messages, since old ones may have another form.
func (a *app) guessFromTopic(ctx context.Context, c connection, group string) (*infer.Guess, error) {
	var lines bytes.Buffer
	t := &tailing{app: a, connection: c, count: guessedFrom, limit: math.MaxInt64, group: group, asJSON: true, out: bufio.NewWriter(&lines)}
	if err := t.run(ctx); err != nil {
		return nil, err
	}
	return a.guess(ctx, new(infer.Guess), jsonSample(file.Config{Path: "-", Stdin: &lines, MaxLineBytes: lines.Len() + 1}))
}

func (a *app) guessFromFile(ctx context.Context, path string) (*infer.Guess, error) {
	config := file.Config{Path: path, Stdin: a.stdin}
	if sources.FormatOf(path) != "csv" {
		return a.guess(ctx, new(infer.Guess), jsonSample(config))
	}
	schema := wholeRows()
	return a.guess(ctx, &infer.Guess{Cells: true}, file.Rows(config, func(names []string) (func([]string, *rows.Row) error, error) {
		return func(cells []string, r *rows.Row) (err error) {
			fields := make([]rows.Field, len(cells))
			for i, cell := range cells {
				fields[i] = rows.Field{Name: names[i], Value: rows.OfText(cell)}
			}
			*r, err = schema.FromFields(fields)
			return err
		}, nil
	}))
}

func wholeRows() *rows.Schema {
	layout, schema := rows.NewLayout(rows.Structured, nil)
	layout.KeepBody()
	return schema
}

func jsonSample(config file.Config) source.Source[rows.Row] {
	return file.Lines(config, build.SampleLines(formats.JSON(wholeRows())))
}

func (a *app) guess(ctx context.Context, into *infer.Guess, sample source.Source[rows.Row]) (*infer.Guess, error) {
	read, err := firstOf(ctx, sample, guessedFrom)
	if err != nil {
		return nil, failed(err)
	}
	for _, r := range read.Values {
		group, isGroup := rows.Ungroup(r)
		if !isGroup {
			group = []rows.Row{r}
		}
		for _, r := range group {
			into.Add(r.Fields())
		}
	}
	reason := errNoFields
	if len(read.Bad) > 0 {
		reason = read.Bad[0].Err
	}
	if len(into.Columns()) == 0 {
		return nil, failure{fmt.Errorf("cannot guess the columns, which needs JSON or a CSV file in UTF-8: %w", reason)}
	} else if len(read.Bad) > 0 {
		fmt.Fprintf(a.stderr, "The columns are guessed without %d that cannot be read. The first: %v\n", len(read.Bad), reason)
	}
	return into, nil
}

// firstOf reads at least n messages of a source's first split, or all that it has.
func firstOf[T any](ctx context.Context, from source.Source[T], n int) (all source.Batch[T], _ error) {
	conn, err := from.Open(ctx, source.Job{Logger: slog.New(slog.DiscardHandler), Stateless: true})
	if err != nil {
		return all, err
	}
	defer conn.Close()
	splits, err := conn.Plan(ctx, true)
	if err != nil || len(splits) == 0 {
		return all, cmp.Or(err, errors.New("there is nothing to read"))
	}
	reader, err := conn.Read(ctx, splits[0], splits[0].Start)
	if err != nil {
		return all, err
	}
	defer reader.Close(ctx)
	if verifier, ok := reader.(source.Verifier); ok {
		err = verifier.Verify(ctx, 0)
	}
	for all.Next = splits[0].Start; err == nil && all.Next < splits[0].Stop && len(all.Values)+len(all.Bad) < n; {
		batch := source.Batch[T]{Next: all.Next}
		err = reader.Next(ctx, &batch)
		all.Values, all.Bad, all.Next = append(all.Values, batch.Values...), append(all.Bad, batch.Bad...), batch.Next
	}
	return all, err
}
