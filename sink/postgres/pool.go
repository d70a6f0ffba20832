package postgres

import (
	"context"
	"errors"
	"fmt"
	"math"
	"sync/atomic"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgconn"
	"github.com/jackc/pgx/v5/pgxpool"

	"github.com/sluice/sluice/sink/internal/sqlsink"
)

// The settings are the transaction's and not the session's, so that they hold behind a pooler too.
// A commit that the server might forget would be lost for good, since the job does not repeat it.
const beginning = `BEGIN ISOLATION LEVEL READ COMMITTED;
SET CONSTRAINTS ALL IMMEDIATE;
SET LOCAL statement_timeout = %d;
SET LOCAL idle_in_transaction_session_timeout = %d;
SET LOCAL TIME ZONE %s;
SELECT set_config('synchronous_commit', 'on', true) WHERE current_setting('synchronous_commit') = 'off'`

type pool struct {
	*pgxpool.Pool
	settings     sqlsink.Settings
	begin        string
	lastEnforced atomic.Pointer[time.Time]
}

func connect(s sqlsink.Settings) (sqlsink.Pool, error) {
	config, err := pgxpool.ParseConfig(s.URL.String())
	if malformed, ok := errors.AsType[*pgconn.ParseConfigError](err); ok {
		malformed.ConnString = "the URL" // The driver hides passwords only where it recognises them.
	}
	if err != nil {
		return nil, err
	}
	config.MaxConns = int32(min(s.Connections, math.MaxInt32))
	if config.ConnConfig.ConnectTimeout == 0 {
		config.ConnConfig.ConnectTimeout = s.Timeout
	}
	parameters := config.ConnConfig.RuntimeParams
	parameters["client_encoding"] = "UTF8"
	if parameters["application_name"] == "" {
		parameters["application_name"] = "sluice"
	}
	connections, err := pgxpool.NewWithConfig(context.Background(), config)
	milliseconds := func(d time.Duration) int64 { return min(d.Milliseconds(), math.MaxInt32) }
	return &pool{Pool: connections, settings: s, begin: fmt.Sprintf(beginning, milliseconds(s.Timeout), milliseconds(s.IdleLimit()), zoneSetting(s.Zone))}, err
}

// zoneSetting gives an offset as an interval, since the server would read the text +08:00 as west of Greenwich.
func zoneSetting(zone *time.Location) string {
	name := zone.String()
	if name[0] == '+' || name[0] == '-' {
		return "INTERVAL '" + name + "' HOUR TO MINUTE"
	}
	return "'" + name + "'"
}

func (p *pool) Begin(ctx context.Context) (sqlsink.Tx, error) {
	ctx, cancel := p.settings.Bound(ctx)
	defer cancel()
	conn, err := p.Acquire(ctx)
	if err != nil {
		return nil, err
	}
	t := &tx{conn: conn, settings: p.settings, prepared: map[shape]prepared{}}
	if err = p.enforceCopyTimeout(ctx, conn); err == nil {
		err = t.Exec(ctx, p.begin)
	}
	if err != nil {
		t.Close()
		return nil, err
	}
	return t, nil
}

type tx struct {
	conn     *pgxpool.Conn
	settings sqlsink.Settings
	// arrays and lines are the data of the last statement and the last COPY, kept for their memory.
	arrays [][]byte
	lines  []byte
	// prepared has the statement for each shape of run. A transaction has one target.
	prepared map[shape]prepared
	copyable *bool
}

func (t *tx) Exec(ctx context.Context, statement string, args ...any) error {
	ctx, cancel := t.settings.Bound(ctx)
	defer cancel()
	_, err := t.conn.Exec(ctx, statement, args...)
	return err
}

func (t *tx) Query(ctx context.Context, statement string, args ...any) ([][]string, error) {
	ctx, cancel := t.settings.Bound(ctx)
	defer cancel()
	rows, err := t.conn.Query(ctx, statement, append([]any{pgx.QueryResultFormats{pgx.TextFormatCode}}, args...)...)
	if err != nil {
		return nil, err
	}
	return pgx.CollectRows(rows, func(r pgx.CollectableRow) (cells []string, _ error) {
		for _, cell := range r.RawValues() {
			cells = append(cells, string(cell))
		}
		return cells, nil
	})
}

func (t *tx) End(ctx context.Context, commit bool) error {
	if commit {
		return t.Exec(ctx, "COMMIT")
	}
	return t.Exec(ctx, "ROLLBACK")
}

// Close relies on the pool, which drops a connection that is in a transaction.
func (t *tx) Close() { t.conn.Release() }
