package mysql

import (
	"cmp"
	"context"
	"crypto/tls"
	"database/sql"
	"database/sql/driver"
	"net"
	"strconv"
	"strings"
	"time"

	"github.com/go-sql-driver/mysql"

	"github.com/sluice/sluice/sink/internal/sqlsink"
)

// Whatever the server's own mode, a value that does not fit is refused and not cut, and a key of 0 stays 0.
const sqlMode = "'STRICT_ALL_TABLES,NO_AUTO_VALUE_ON_ZERO,ERROR_FOR_DIVISION_BY_ZERO,NO_ENGINE_SUBSTITUTION'"

type pool struct {
	db       *sql.DB
	settings sqlsink.Settings
}

func connect(s sqlsink.Settings, secure *tls.Config) (sqlsink.Pool, error) {
	config := mysql.NewConfig()
	config.User, config.DBName = s.URL.User.Username(), strings.TrimPrefix(s.URL.Path, "/")
	config.Passwd, _ = s.URL.User.Password()
	config.Addr = net.JoinHostPort(cmp.Or(s.URL.Hostname(), "localhost"), cmp.Or(s.URL.Port(), "3306"))
	config.TLS, config.Logger = secure, new(mysql.NopLogger)
	config.MaxAllowedPacket = 0   // which asks the server
	config.ClientFoundRows = true // An update then counts a row that it leaves the same.
	// These bound the requests that take no context, such as closing a statement.
	config.ReadTimeout, config.WriteTimeout = s.Timeout, s.Timeout
	idle, timeout := strconv.Itoa(int(s.IdleLimit().Seconds())), strconv.Itoa(int(s.Timeout.Seconds()))
	config.Params = map[string]string{
		"sql_mode": sqlMode, "completion_type": "'NO_CHAIN'",
		"wait_timeout": idle, "net_read_timeout": idle, "innodb_lock_wait_timeout": timeout, "lock_wait_timeout": timeout,
	}
	if err := config.Apply(mysql.Charset("utf8mb4", "")); err != nil {
		return nil, err
	}
	connector, err := mysql.NewConnector(config)
	if err != nil {
		return nil, err
	}
	db := sql.OpenDB(readCommitted{connector})
	db.SetMaxIdleConns(s.Connections)
	db.SetConnMaxIdleTime(s.IdleLimit() / 2) // wait_timeout ends idle connections too
	return &pool{db, s}, nil
}

// readCommitted sets the level at which InnoDB locks no gaps, over which tasks would deadlock without
// sharing a key. It takes a statement, since MySQL and MariaDB name the variable differently.
type readCommitted struct{ driver.Connector }

func (c readCommitted) Connect(ctx context.Context) (driver.Conn, error) {
	conn, err := c.Connector.Connect(ctx)
	if err != nil {
		return nil, err
	}
	if _, err := conn.(driver.ExecerContext).ExecContext(ctx, "SET SESSION TRANSACTION ISOLATION LEVEL READ COMMITTED", nil); err != nil {
		_ = conn.Close()
		return nil, err
	}
	return conn, nil
}

func (p *pool) Close() { _ = p.db.Close() }

// Begin does without [sql.Tx], whose commit takes no context.
func (p *pool) Begin(ctx context.Context) (sqlsink.Tx, error) {
	ctx, cancel := p.settings.Bound(ctx)
	defer cancel()
	conn, err := p.db.Conn(ctx)
	if err != nil {
		return nil, err
	}
	t := &tx{conn: conn, settings: p.settings, prepared: map[shape]*sql.Stmt{}}
	if err := t.begin(ctx); err != nil {
		t.Close()
		return nil, err
	}
	return t, nil
}

// begin gives the session the zone's present offset, since most servers know no zone by name.
func (t *tx) begin(ctx context.Context) error {
	var offset string
	if err := t.conn.QueryRowContext(ctx, "SELECT @@max_allowed_packet, @@time_zone").Scan(&t.maxPacket, &offset); err != nil {
		return err
	}
	t.offset = sqlsink.OffsetAt(time.Now().In(t.settings.Zone))
	if offset != t.offset.String() {
		if err := t.Exec(ctx, "SET time_zone = '"+t.offset.String()+"'"); err != nil {
			return err
		}
	}
	return t.Exec(ctx, "START TRANSACTION")
}

type tx struct {
	conn      *sql.Conn
	settings  sqlsink.Settings
	maxPacket int
	ended     bool
	// offset is the zone of the session.
	offset *time.Location
	// counter is the AUTO_INCREMENT column of the primary key, if there is one.
	counter string
	// prepared are statements for the transaction's one target.
	prepared map[shape]*sql.Stmt
	// args are those of the last statement, kept for their memory.
	args []any
}

func (t *tx) Exec(ctx context.Context, statement string, args ...any) error {
	ctx, cancel := t.settings.Bound(ctx)
	defer cancel()
	_, err := t.conn.ExecContext(ctx, statement, args...)
	return err
}

func (t *tx) Query(ctx context.Context, statement string, args ...any) (all [][]string, _ error) {
	ctx, cancel := t.settings.Bound(ctx)
	defer cancel()
	rows, err := t.conn.QueryContext(ctx, statement, args...)
	if err != nil {
		return nil, err
	}
	defer rows.Close()
	names, err := rows.Columns()
	if err != nil {
		return nil, err
	}
	into := make([]any, len(names))
	for i := range into {
		into[i] = new(sql.NullString)
	}
	for rows.Next() {
		if err := rows.Scan(into...); err != nil {
			return nil, err
		}
		cells := make([]string, len(into))
		for i, cell := range into {
			cells[i] = cell.(*sql.NullString).String
		}
		all = append(all, cells)
	}
	return all, rows.Err()
}

func (t *tx) End(ctx context.Context, commit bool) error {
	statement := "ROLLBACK"
	if commit {
		statement = "COMMIT"
	}
	err := t.Exec(ctx, statement)
	t.ended = err == nil
	return err
}

func (t *tx) Close() {
	t.closeStatements()
	if !t.ended {
		_ = t.conn.Raw(func(any) error { return driver.ErrBadConn }) // which keeps it out of the pool
	}
	_ = t.conn.Close()
}

func (t *tx) closeStatements() {
	for _, statement := range t.prepared {
		_ = statement.Close()
	}
	clear(t.prepared)
}
