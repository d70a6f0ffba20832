package postgres

import (
	"testing"

	"github.com/jackc/pgx/v5/pgconn"

	"github.com/sluice/sluice/sink/internal/sqlsink"
)

func TestWraparoundBlamesNoRecord(t *testing.T) {
	for routine, want := range map[string]sqlsink.Cause{
		"GetNewTransactionId": sqlsink.Outage, "GetNewMultiXactId": sqlsink.Outage, "index_form_tuple_context": sqlsink.BadRecord,
	} {
		if got := classify(&pgconn.PgError{Code: "54000", Routine: routine}); got != want {
			t.Errorf("54000 from %s has cause %d, want %d", routine, got, want)
		}
	}
}
