//go:build integration

// Package sqltest holds the tests that the SQL sinks have in common, which run against a real server.
package sqltest

import (
	"database/sql"
	"strings"
	"testing"

	"github.com/sluice/sluice/sink"
	"github.com/sluice/sluice/sink/internal/sqlsink"
	"github.com/sluice/sluice/sink/table"
)

// A Change is an operation, and a value for each column.
type Change struct {
	Op     table.Op
	Values []any
}

// Insert makes a change.
func Insert(values ...any) Change { return Change{table.Insert, values} }

// Upsert makes a change.
func Upsert(values ...any) Change { return Change{table.Upsert, values} }

// Delete makes a change.
func Delete(key ...any) Change { return Change{table.Delete, key} }

// A Server is a running database, and the words in which its SQL differs.
type Server struct {
	// URL and DB are for an account with every right.
	URL  string
	DB   *sql.DB
	Sink func(sqlsink.Config, table.Mapping[Change]) sink.Sink[Change]

	// Words replace those that the tests write in braces.
	Words *strings.Replacer
	// Waiting counts the transactions that wait for a lock.
	Waiting string
	// HoldsNUL says that text may have that character.
	HoldsNUL bool
}

// Run runs the tests.
func Run(t *testing.T, s Server) {
	for name, test := range map[string]func(*testing.T, Server){
		"Values": values, "Times": times, "HostileText": hostileText, "KeysOfEveryType": keysOfEveryType, "ManyColumns": manyColumns,
		"TimeSpellings": timeSpellings, "NamedZone": namedZone, "ExactNumbers": exactNumbers, "MissingTime": missingTime,
		"RefusalsNameTheColumn": refusalsNameTheColumn, "KeptColumns": keptColumns, "KeptInOrder": keptInOrder,
		"RandomChanges": randomChanges, "EqualKeys": equalKeys, "ChangedMapping": changedMapping, "ChangedUnderWaitingRows": changedUnderWaitingRows,
		"RefusedAfterAGoodChange": refusedAfterAGoodChange, "Constraints": constraints, "ManyRefusals": manyRefusals, "AlteredTable": alteredTable,
		"Preflight": preflight, "Rights": rights, "Secrets": secrets, "FirstWorkersTogether": firstWorkersTogether,
		"LostMarker": lostMarker, "LostCommits": lostCommits,
		"StoreWentBack": storeWentBack, "Deadlock": deadlock, "FrozenOwner": frozenOwner, "SharedConnections": sharedConnections,
	} {
		t.Run(name, func(t *testing.T) { test(t, s) })
	}
}
