// Package mysql writes records to a MySQL or MariaDB table, exactly once.
//
// Each commit is one transaction, which first raises the task's row in a marker table to the number
// of the checkpoint, and writes nothing if it was already there.
package mysql

import (
	"crypto/tls"
	"errors"
	"strings"
	"time"

	"github.com/go-sql-driver/mysql"

	"github.com/sluice/sluice/sink"
	"github.com/sluice/sluice/sink/internal/sqlsink"
	"github.com/sluice/sluice/sink/table"
)

// Config says where the table is. URL and Table are required.
type Config struct {
	// URL is mysql://user:password@host:port/database.
	URL string
	// Password replaces the URL's, and needs no percent-encoding.
	Password string
	// TLS is nil for plaintext.
	TLS *tls.Config
	// Table is a name or database.name.
	Table string
	// Markers is the marker table, which is made if it is missing. The default is sluice_markers, in Table's database.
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
	dialect := sqlsink.Dialect{
		Kind: "mysql", Schemes: []string{"mysql", "mariadb"}, Quote: quote, Classify: classify, Marker: markerStatements,
		Connect:       func(s sqlsink.Settings) (sqlsink.Pool, error) { return connect(s, config.TLS) },
		Account:       accountQuery,
		MoveSavepoint: "SAVEPOINT sluice",
	}
	return sqlsink.New(dialect, sqlsink.Config{
		URL: config.URL, Password: config.Password, Table: config.Table, Markers: config.Markers,
		Zone: config.Zone, Connections: config.Connections, Timeout: config.Timeout,
	}, mapping)
}

// The names are binary, or a collation could give two tasks one marker.
var markerStatements = sqlsink.MarkerStatements{
	Create: "CREATE TABLE IF NOT EXISTS %s (job VARBINARY(255), sink VARBINARY(1024), task VARBINARY(1024), checkpoint BIGINT NOT NULL, format SMALLINT NOT NULL, " +
		"PRIMARY KEY (job, sink, task)) ENGINE=InnoDB ROW_FORMAT=DYNAMIC",
	Lock:  "INSERT INTO %s (job, sink, task, checkpoint, format) VALUES (?, ?, ?, 0, 1) ON DUPLICATE KEY UPDATE checkpoint = checkpoint",
	Read:  "SELECT format, checkpoint FROM %s WHERE job = ? AND sink = ? AND task = ?",
	Raise: "UPDATE %s SET checkpoint = ? WHERE job = ? AND sink = ? AND task = ?",
}

func quote(name string) string { return "`" + strings.ReplaceAll(name, "`", "``") + "`" }

func classify(err error) sqlsink.Cause {
	failure, ok := errors.AsType[*mysql.MySQLError](err)
	if !ok {
		return sqlsink.Outage
	}
	if string(failure.SQLState[:]) == "45000" { // signalled by a trigger, which may choose any number
		return sqlsink.BadRecord
	}
	switch failure.Number {
	case 1213:
		return sqlsink.Deadlock
	case 1146:
		return sqlsink.NoTable
	case 1044, 1142, 1143:
		return sqlsink.NoRight
	case 1203, 1226, 1461: // too many connections or statements, which have the class of syntax errors
		return sqlsink.Outage
	case 167, // AUTO_INCREMENT is spent, which would refuse one good record after another
		1046, // no database is named
		1052, // a trigger names a column ambiguously, which has the class of constraints
		1665: // the binary log holds statements
		return sqlsink.BadSetup
	case 1118, // the row is too large
		1265, 1366, 3643, // the column cannot hold the value
		1411, 3751, 3905, 3906, // nor can a function take it, or an index on one
		1267, 1270, 1271, 1300, 3854, 3988, // nor can its character set
		1644, // signalled by a trigger that chooses no number
		3819: // a check constraint
		return sqlsink.BadRecord
	}
	switch string(failure.SQLState[:2]) {
	case "22", "23": // bad data, and constraints
		return sqlsink.BadRecord
	case "28", "42":
		return sqlsink.BadSetup
	}
	return sqlsink.Outage
}
