// Package postgres writes records to a PostgreSQL table, exactly once.
//
// Each commit is one transaction, which first raises the task's row in a marker table to the number
// of the checkpoint, and writes nothing if it was already there.
package postgres

import (
	"errors"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgconn"

	"github.com/sluice/sluice/sink"
	"github.com/sluice/sluice/sink/internal/sqlsink"
	"github.com/sluice/sluice/sink/table"
)

// Config says where the table is. URL and Table are required.
type Config struct {
	// URL is postgres://user:password@host:port/database, with libpq's parameters such as sslmode.
	// What it leaves out comes from the PG variables of the environment.
	URL string
	// Password replaces the URL's, and needs no percent-encoding.
	Password string
	// Table is a name or schema.name. Its case matters.
	Table string
	// Markers is the marker table, which is made if it is missing. The default is sluice_markers, in Table's schema.
	Markers string
	// Zone is that of columns and text that have none: a named zone, a [time.FixedZone], or by default UTC.
	Zone *time.Location
	// Connections is the most that a worker opens, 8 by default.
	Connections int
	// Timeout bounds each request. It is 30 seconds by default, and at least 2.
	Timeout time.Duration
}

// New returns a sink that applies each record to the table.
func New[T any](config Config, mapping table.Mapping[T]) sink.Sink[T] {
	return sqlsink.New(dialect, sqlsink.Config(config), mapping)
}

var dialect = sqlsink.Dialect{
	Kind: "postgres", Schemes: []string{"postgres", "postgresql"}, Parameters: true,
	Quote: quote, Connect: connect, Classify: classify,
	Account:       "SELECT quote_ident(current_user)",
	MoveSavepoint: "RELEASE SAVEPOINT sluice; SAVEPOINT sluice",
	Marker: sqlsink.MarkerStatements{
		Create: "CREATE TABLE IF NOT EXISTS %s (job text, sink text, task text, checkpoint bigint NOT NULL, format smallint NOT NULL, PRIMARY KEY (job, sink, task))",
		Lock:   "INSERT INTO %s AS m (job, sink, task, checkpoint, format) VALUES ($1, $2, $3, 0, 1) ON CONFLICT (job, sink, task) DO UPDATE SET checkpoint = m.checkpoint WHERE false",
		Read:   "SELECT format, checkpoint FROM %s WHERE job = $1 AND sink = $2 AND task = $3",
		Raise:  "UPDATE %s SET checkpoint = $1 WHERE job = $2 AND sink = $3 AND task = $4",
	},
}

func quote(name string) string { return pgx.Identifier{name}.Sanitize() }

func classify(err error) sqlsink.Cause {
	failure, ok := errors.AsType[*pgconn.PgError](err)
	if !ok || len(failure.Code) != 5 {
		return sqlsink.Outage
	}
	switch code, class := failure.Code, failure.Code[:2]; {
	case code == "40P01":
		return sqlsink.Deadlock
	case code == "42P01", code == "3F000":
		return sqlsink.NoTable
	case code == "42501" && failure.Routine == "ExecWithCheckOptions": // a row-security policy
		return sqlsink.BadRecord
	case code == "42501":
		return sqlsink.NoRight
	// The server takes no writes until a vacuum averts wraparound. The code is that of a value that is too large.
	case failure.Routine == "GetNewTransactionId", failure.Routine == "GetNewMultiXactId":
		return sqlsink.Outage
	// A spent sequence or a missing partition would refuse one good record after another.
	case code == "2200H", failure.Routine == "ExecFindPartition",
		// Values are sent as text, so a bigint that is narrowed comes from a sequence which has outgrown its column.
		code == "22003" && failure.Where == "" && (failure.Routine == "int84" || failure.Routine == "int82"):
		return sqlsink.BadSetup
	case class == "22", class == "23", // bad data, and constraints
		code == "21000", // two keys of one upsert that only the database knows to be equal
		code == "54000", // too large, as for an index
		code == "54001", // nested too deeply
		class == "P0",   // a trigger's RAISE, ASSERT or SELECT INTO STRICT
		// Types such as tsvector call bad input a syntax error. One in SQL would have a position.
		code == "42601" && failure.Position == 0 && failure.InternalQuery == "":
		return sqlsink.BadRecord
	case class == "42", class == "28", class == "3D", class == "0A":
		return sqlsink.BadSetup
	}
	return sqlsink.Outage
}
