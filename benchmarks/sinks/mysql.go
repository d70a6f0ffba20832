package main

import (
	"context"
	"slices"
	"strings"
	"time"

	"github.com/sluice/sluice/internal/cli/orders"
	"github.com/sluice/sluice/internal/testing/lab/mysqllab"
	"github.com/sluice/sluice/sink/mysql"
)

// mysqlRows is how many orders the plain loop puts in a statement. It divides every batch.
const mysqlRows = 500

type mysqlTarget struct {
	tables
	server *mysqllab.Server
}

func startMySQL(ctx context.Context, folder string) (target, error) {
	server, err := mysqllab.Start(ctx, folder)
	if err != nil {
		return nil, err
	}
	server.DB.SetMaxIdleConns(lanes)
	return mysqlTarget{tables{server.DB}, server}, nil
}

func (t mysqlTarget) close() { t.server.Close() }

func (t mysqlTarget) ours(ctx context.Context, name string, count int) (time.Duration, error) {
	return runJob(ctx, count, mysql.New(mysql.Config{URL: t.server.URL, Table: name}, upserting))
}

// plain upserts with one prepared statement of many rows.
func (t mysqlTarget) plain(ctx context.Context, name string, count int) (time.Duration, error) {
	const row = "(?,?,?,?,?,?,?,?,?,?,?)"
	upsert, err := t.db.PrepareContext(ctx, "INSERT INTO "+name+" VALUES "+row+strings.Repeat(","+row, mysqlRows-1)+" ON DUPLICATE KEY UPDATE "+assignments("VALUES(%s)"))
	if err != nil {
		return 0, err
	}
	defer upsert.Close()
	return runLoop(ctx, count, tableBatch, func(ctx context.Context, _ int, batch []orders.Order, _ bool) error {
		tx, err := t.db.BeginTx(ctx, nil)
		if err != nil {
			return err
		}
		statement := tx.StmtContext(ctx, upsert)
		var args []any
		for part := range slices.Chunk(batch, mysqlRows) {
			args = args[:0]
			for _, o := range part {
				args = append(args, orderRow(o)...)
			}
			if _, err := statement.ExecContext(ctx, args...); err != nil {
				return err // which ends the context, and with it the transaction
			}
		}
		return tx.Commit()
	})
}
