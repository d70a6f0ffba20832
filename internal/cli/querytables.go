package cli

import (
	"context"
	"errors"
	"fmt"
	"io"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"

	"github.com/sluice/sluice/codec"
	"github.com/sluice/sluice/internal/jobfile/build"
	"github.com/sluice/sluice/internal/jobfile/formats"
	"github.com/sluice/sluice/internal/jobfile/settings"
	"github.com/sluice/sluice/internal/jobfile/sources"
	"github.com/sluice/sluice/internal/plan"
	"github.com/sluice/sluice/internal/plan/spelling"
	"github.com/sluice/sluice/internal/rows"
	"github.com/sluice/sluice/internal/rows/infer"
	"github.com/sluice/sluice/internal/sql"
)

// open adds the source of a table.
func (q *querying) open(ctx context.Context, b *build.Builder, name string) (_ plan.Relation, err error) {
	var from build.Source
	if path, isFile := q.paths[name]; isFile {
		from, err = q.fileTable(ctx, name, path)
	} else {
		from, err = q.topicTable(ctx, name)
	}
	if err != nil {
		return plan.Relation{}, err
	}
	opened := b.Open(&build.SourceKeys{Kind: settings.OneOf[build.Source]{Settings: from}}, name, "")
	if faults, isFaulty := errors.AsType[settings.Report](b.Err()); isFaulty {
		return plan.Relation{}, fmt.Errorf("the table %s: %s", name, faults[0].Message)
	}
	return opened.Rows, nil
}

// fileTable copies standard input, which must be read once for the guess and again for the answer.
func (q *querying) fileTable(ctx context.Context, name, path string) (build.Source, error) {
	if path == "-" {
		path = filepath.Join(q.folder, "standard input")
		copied, err := os.OpenFile(path, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o600)
		if errors.Is(err, os.ErrExist) {
			return nil, errors.New("only one table can come from standard input")
		} else if err != nil {
			return nil, failed(err)
		}
		_, err = io.Copy(copied, q.stdin)
		if err := errors.Join(err, copied.Close()); err != nil {
			return nil, failed(err)
		}
	}
	guess, err := q.guessFromFile(ctx, path)
	columns, err := q.columnsOf(name, guess, err)
	return sources.File(path, columns), err
}

func (q *querying) topicTable(ctx context.Context, name string) (_ build.Source, err error) {
	q.topic, q.peekGroup = name, q.group
	if q.client == nil {
		if q.client, err = q.newClient(); err != nil {
			return nil, err
		}
	}
	guess, err := q.guessFromTopic(ctx, q.connection, q.group)
	if err != nil && !errors.Is(err, errNoFields) && len(q.paths) > 0 {
		err = fmt.Errorf("%s is taken for a topic, since it is no --table; %s: %w", name, spelling.Suggest(name, "those", slices.Sorted(maps.Keys(q.paths))), err)
	}
	columns, err := q.columnsOf(name, guess, err)
	return &topicTable{peek{client: q.client, topic: name, group: q.group, namespace: q.namespace, start: q.start, follows: q.follow, queues: new(sync.Map)}, columns}, err
}

// columnsOf puts the stated types over the guess. A table with no rows has only those.
func (q *querying) columnsOf(table string, guess *infer.Guess, err error) (columns formats.Columns, _ error) {
	if errors.Is(err, errNoFields) {
		guess = new(infer.Guess)
	} else if err != nil {
		return nil, err
	}
	for _, c := range guess.Columns() {
		columns = append(columns, settings.Entry[rows.Type]{Name: c.Name, Value: c.Type})
	}
	find := func(name string) int {
		return slices.IndexFunc(columns, func(e settings.Entry[rows.Type]) bool { return e.Name == name })
	}
	for _, c := range q.types[table] {
		switch outer, _, _ := strings.Cut(c.Name, "."); {
		case find(c.Name) >= 0:
			columns[find(c.Name)].Value = c.Type
		case find(outer) >= 0:
			return nil, fmt.Errorf("--type %s.%s: state the type of the whole column, which is guessed as '%[1]s.%[3]s=%[4]s'", table, c.Name, outer, columns[find(outer)].Value)
		default:
			columns = append(columns, settings.Entry[rows.Type]{Name: c.Name, Value: c.Type})
		}
	}
	return columns, nil
}

// checkUnused refuses a flag that has no effect, since its table's name is then misspelt.
func (q *querying) checkUnused(out sql.Output, b *build.Builder) error {
	for _, name := range slices.Sorted(maps.Keys(q.types)) {
		if !slices.Contains(out.Sources, name) {
			return fmt.Errorf("--type names the table %s, but the query reads %s", name, strings.Join(out.Sources, ", "))
		}
	}
	for _, s := range b.Sources {
		if !slices.Contains(out.Sources, s.Stage) {
			return fmt.Errorf("only a view that is not used reads %s; remove it", s.Stage)
		}
	}
	if !q.start.IsZero() && q.client == nil {
		return errors.New("--from applies to topics, and the query reads only files; put a condition in WHERE")
	}
	return nil
}

type topicTable struct {
	peek
	columns formats.Columns
}

func (t *topicTable) BuildSource(b *build.Builder) build.Input {
	return build.Input{Decoder: formats.JSON(formats.Schema(b, t.columns)), Open: func(bodies codec.Codec[rows.Row]) []build.Part {
		t.bodies = bodies
		return []build.Part{build.PartOf("", t.peek)}
	}}
}
