package postgres

import (
	"context"
	"errors"
	"fmt"

	"github.com/jackc/pgx/v5/pgconn"

	"github.com/sluice/sluice/sink/internal/row"
	"github.com/sluice/sluice/sink/internal/sqlsink"
)

var _ sqlsink.Blamer = (*tx)(nil)

// A cast would cut text that is too long, so jsonb_to_record reads it too, as the column itself would.
const probe = "SELECT $1::text::%s FROM jsonb_to_record(jsonb_build_object('v', $1::text)) AS r(v %s)"

// Blame tries each value by itself, since the server does not say which column could not take one.
func (t *tx) Blame(ctx context.Context, target sqlsink.Target, record []byte, refusal error) (column string, _ error) {
	failure, ok := errors.AsType[*pgconn.PgError](refusal)
	if !ok || failure.TableName != "" { // A constraint of the table has a name of its own.
		return "", nil
	}
	var batch pgconn.Batch
	var tried []string
	values := row.ValuesOf(record)
	for _, c := range target.For(row.OpOf(record)) {
		value := values.Next()
		if value.Kind == row.Keep || c.Class == sqlsink.Binary {
			continue
		}
		if text, err := textOf(&c, value, target.Zone); err == nil {
			batch.ExecParams(fmt.Sprintf(probe, c.Cast, c.Type), [][]byte{text}, nil, nil, nil)
			tried = append(tried, c.Name)
		}
	}
	bound, cancel := t.settings.Bound(ctx)
	defer cancel()
	results, err := t.conn.Conn().PgConn().ExecBatch(bound, &batch).ReadAll()
	again, ok := errors.AsType[*pgconn.PgError](err)
	if !ok {
		return "", err
	}
	passed := 0
	for passed < len(results) && results[passed].Err == nil {
		passed++
	}
	if again.Code == failure.Code && passed < len(tried) {
		column = tried[passed]
	}
	return column, t.Exec(ctx, sqlsink.UndoPiece)
}
