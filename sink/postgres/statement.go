package postgres

import (
	"fmt"

	"github.com/sluice/sluice/sink/internal/row"
	"github.com/sluice/sluice/sink/internal/sqlsink"
)

// statement has an array of text for each column, so it is the same for any number of rows.
func statement(run sqlsink.Run) string {
	table, columns := run.Table.Quoted, run.For(run.Op)
	if len(columns) == 0 {
		return "INSERT INTO " + table + " DEFAULT VALUES"
	}
	rows := fmt.Sprintf("SELECT %s FROM unnest(%s) AS u(%s)",
		sqlsink.Join(columns, ", ", func(i int, c sqlsink.Column) string { return fmt.Sprintf("u.c%d::%s", i, c.Cast) }),
		sqlsink.Join(columns, ", ", func(i int, _ sqlsink.Column) string { return fmt.Sprintf("$%d::text[]", i+1) }),
		sqlsink.Join(columns, ", ", func(i int, _ sqlsink.Column) string { return fmt.Sprint("c", i) }))
	if run.Op == row.Delete {
		return fmt.Sprintf("DELETE FROM %s WHERE (%s) IN (%s)", table, sqlsink.Names(columns), rows)
	}
	insert := fmt.Sprintf("INSERT INTO %s (%s) OVERRIDING SYSTEM VALUE %s", table, sqlsink.Names(columns), rows)
	if run.Op == row.Insert {
		return insert
	}
	if run.UpdatesFirst() {
		insert = fmt.Sprintf("WITH sluice_found AS (%s) %s WHERE NOT EXISTS (SELECT FROM sluice_found)", update(run.Target), insert)
	}
	action := "NOTHING"
	if others := run.Others(); len(others) > 0 {
		action = "UPDATE SET " + sqlsink.Join(others, ", ", func(_ int, c sqlsink.Column) string { return c.Quoted + " = EXCLUDED." + c.Quoted })
	}
	return fmt.Sprintf("%s ON CONFLICT (%s) DO %s", insert, sqlsink.Names(run.Key()), action)
}

// update applies the one record in the arrays to its row, and returns a row if there was one.
func update(target sqlsink.Target) string {
	equal := func(columns []sqlsink.Column, first int, separator string) string {
		return sqlsink.Join(columns, separator, func(i int, c sqlsink.Column) string {
			return fmt.Sprintf("%s = ($%d::text[])[1]::%s", c.Quoted, first+i, c.Cast)
		})
	}
	key := equal(target.Key(), 1, " AND ")
	if len(target.Others()) == 0 {
		return fmt.Sprintf("SELECT FROM %s WHERE %s", target.Table.Quoted, key)
	}
	return fmt.Sprintf("UPDATE %s SET %s WHERE %s RETURNING 1", target.Table.Quoted, equal(target.Others(), 1+len(target.Key()), ", "), key)
}
