package cli

import (
	"bufio"
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"time"
	"unicode"

	"github.com/mattn/go-runewidth"
	"github.com/spf13/cobra"

	"github.com/sluice/sluice/checkpoint/memory"
	"github.com/sluice/sluice/internal/jobfile/build"
	"github.com/sluice/sluice/internal/jobfile/settings"
	"github.com/sluice/sluice/internal/plan"
	"github.com/sluice/sluice/internal/rows"
	"github.com/sluice/sluice/internal/sql"
	"github.com/sluice/sluice/internal/sql/syntax"
	"github.com/sluice/sluice/pipelines"
	"github.com/sluice/sluice/rocketmq"
	"github.com/sluice/sluice/source"
)

// A querying is one run of the query command.
type querying struct {
	*app
	connection
	tableFlags, typeFlags   []string
	from, group, zoneFlag   string
	follow, asJSON, skipBad bool

	start time.Time // zero for the earliest
	zone  settings.Zone
	// paths and types are by table.
	paths map[string]string
	types map[string][]rows.Column
	// folder holds what does not fit in memory, until the command ends.
	folder string
	client *rocketmq.Client
}

func (a *app) queryCommand() *cobra.Command {
	q := &querying{app: a, paths: map[string]string{}, types: map[string][]rows.Column{}}
	command := &cobra.Command{
		Use:   "query SQL",
		Short: "Ask topics or files a question in SQL",
		Long: `Run one query, and print its rows. A table is a topic of JSON messages, read to its present end,
or a file that --table names. The types of columns are guessed from 1,000 messages. It joins no
group and leaves nothing on the cluster.
` + connectionHelp,
		Example: `  sluice query "SELECT shop, SUM(cents) AS cents FROM orders GROUP BY shop ORDER BY cents DESC LIMIT 5"
  sluice query --from 1h --follow "SELECT status, COUNT(*) FROM orders GROUP BY status"
  sluice query --table shops=shops.csv --json "SELECT o.id, s.city FROM orders o JOIN shops s USING (shop)"`,
		ValidArgsFunction: cobra.NoFileCompletions,
		RunE: func(command *cobra.Command, args []string) error {
			if len(args) != 1 {
				return errors.New(`give one query, in quotes, as in: sluice query "SELECT * FROM orders LIMIT 10"`)
			} else if err := q.checkFlags(); err != nil {
				return err
			}
			return q.run(command.Context(), args[0])
		},
	}
	flags := command.Flags()
	flags.StringArrayVar(&q.tableFlags, "table", nil, "`NAME=PATH` of a file of JSON Lines or CSV, or - for JSON Lines on standard input")
	flags.StringVar(&q.from, "from", "earliest", "read topics from a `time` such as 2026-01-02T15:04:05Z, or from a while ago such as 1h")
	flags.BoolVarP(&q.follow, "follow", "f", false, "keep the result up to date until Ctrl-C")
	flags.BoolVar(&q.asJSON, "json", false, "print each row as one line of JSON")
	flags.StringArrayVar(&q.typeFlags, "type", nil, "`TABLE.COLUMN=TYPE` in place of the guess, such as orders.price=decimal")
	flags.StringVar(&q.zoneFlag, "zone", "UTC", "the time `zone` in which times are read and shown, and days begin")
	flags.BoolVar(&q.skipBad, "skip-bad", false, "count a message that cannot be read or worked out, and go on")
	flags.StringVar(&q.group, "group", toolsGroup, "the group in whose name to read, for an account that may use only some")
	q.addClusterFlags(command)
	return command
}

func (q *querying) checkFlags() (err error) {
	for _, flag := range q.tableFlags {
		name, path, _ := strings.Cut(flag, "=")
		if name == "" || path == "" || q.paths[name] != "" {
			return fmt.Errorf("--table %s: give each table one file, as in --table orders=orders.jsonl", flag)
		} else if path == "-" && q.follow {
			return fmt.Errorf("--table %s: standard input is read to its end first, so --follow cannot follow it; leave that out", flag)
		}
		q.paths[name] = path
	}
	for _, flag := range q.typeFlags {
		name, written, hasType := strings.Cut(flag, "=")
		table, column, hasColumn := strings.Cut(name, ".")
		var t rows.Type
		if !hasType || !hasColumn {
			return fmt.Errorf("--type %s: write it as in --type orders.price=decimal", flag)
		} else if err := t.UnmarshalText([]byte(written)); err != nil {
			return fmt.Errorf("--type %s: %w", flag, err)
		}
		q.types[table] = append(q.types[table], rows.Column{Name: column, Type: t})
	}
	if err := q.zone.UnmarshalText([]byte(q.zoneFlag)); err != nil {
		return fmt.Errorf("--zone %s: %w", q.zoneFlag, err)
	}
	q.start, err = parseStart(q.from, time.Now().In(q.zone.Location))
	return err
}

func (q *querying) run(ctx context.Context, text string) (err error) {
	if q.folder, err = os.MkdirTemp("", "sluice-query-"); err != nil {
		return failed(err)
	}
	defer os.RemoveAll(q.folder)
	defer func() {
		if q.client != nil {
			q.client.Close()
		}
	}()
	b := q.builder()
	out, err := q.compile(ctx, b, text)
	if err != nil {
		return err
	}
	running, stop := context.WithCancel(ctx)
	defer stop()
	result := newQueryResult(out, stop)
	out.Rows.Collect("result", plan.Collector(result.take))
	b.Plan.Lower(b.Pipeline)
	view := &queryView{result: result, out: bufio.NewWriter(q.stdout), asJSON: q.asJSON, zone: q.zone.Location}
	if terminal, isFile := q.stdout.(*os.File); isFile && isTerminal(terminal) {
		view.screen = &screen{terminal: terminal}
	}
	err = view.during(q.follow, stop, func() error { return b.Pipeline.Run(running) })
	if health := b.Pipeline.Health(); health.Failed > 0 && q.skipBad {
		fmt.Fprintf(q.stderr, "Left out %s.\n", counted(health.Failed, "bad record"))
	}
	switch {
	case errors.Is(err, syscall.EPIPE), q.follow && ctx.Err() != nil: // the usual ways to end
		return nil
	case ctx.Err() != nil:
		return failure{errors.New("interrupted before the answer was whole")}
	case err != nil && !result.isFull():
		return q.explained(err)
	}
	if err = view.finish(q.follow); errors.Is(err, syscall.EPIPE) {
		return nil
	}
	return failed(err)
}

func (q *querying) builder() *build.Builder {
	log := slog.New(slog.DiscardHandler)
	return &build.Builder{
		Faults: new(settings.Faults), Surroundings: build.Surroundings{Logger: log}, IsBatch: !q.follow, GoesOn: q.skipBad,
		Plan: &plan.Plan{Zone: q.zone.Location, Functions: q.format.Functions(q.zone.Location)},
		Pipeline: pipelines.New(pipelines.Config{
			Name: "query", Store: memory.New(), Interval: followEvery, StateMemory: stateMemory(), StatePath: filepath.Join(q.folder, "state"), SkipBadRecords: q.skipBad, Logger: log,
		}),
	}
}

func (q *querying) compile(ctx context.Context, b *build.Builder, text string) (sql.Output, error) {
	env := sql.Environment{Plan: b.Plan, Mode: sql.Batch}
	if q.follow {
		env.Mode = sql.Follow
	}
	var unreadable error
	env.Open = func(name string) (table sql.Table, _ error) {
		table.Rows, unreadable = q.open(ctx, b, name)
		return table, unreadable
	}
	outputs, err := sql.Compile(text, env)
	if fault, isOwn := errors.AsType[*syntax.Error](err); isOwn {
		if slices.Contains(strings.FieldsFunc(fault.Message, func(r rune) bool { return !unicode.IsLetter(r) }), "string") {
			fault.Message += ". One value such as N/A makes the guess a string; --type TABLE.COLUMN=decimal then finds it"
		}
		return sql.Output{}, cmp.Or(unreadable, pointedAt(text, fault))
	}
	return outputs[0], q.checkUnused(outputs[0], b)
}

// pointedAt shows the line of a fault, with a mark under its place.
func pointedAt(text string, fault *syntax.Error) error {
	const around = 60
	before := text[strings.LastIndexByte(text[:fault.At], '\n')+1 : fault.At]
	after, _, _ := strings.Cut(text[fault.At:], "\n")
	line, column := 1+strings.Count(text[:fault.At], "\n"), 1+len([]rune(before))
	before = strings.ReplaceAll(string([]rune(before)[max(column-1-around, 0):]), "\t", " ")
	return fmt.Errorf("line %d, column %d: %s\n  %s%s\n  %s^", line, column, fault.Message,
		before, runewidth.Truncate(strings.TrimRight(after, "\r"), around, "…"), strings.Repeat(" ", runewidth.StringWidth(before)))
}

func (q *querying) explained(err error) error {
	if bad, isBad := errors.AsType[*source.RecordError](err); isBad {
		return failure{fmt.Errorf("%w; --type gives a column another type, and --skip-bad leaves such records out", bad)}
	}
	return failed(err)
}
