package main

import (
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgxpool"

	"github.com/sluice/sluice/internal/cli/orders"
	"github.com/sluice/sluice/internal/testing/lab/postgreslab"
	"github.com/sluice/sluice/sink/postgres"
	"github.com/sluice/sluice/sink/table"
)

type postgresTarget struct {
	tables
	server  *postgreslab.Server
	mapping table.Mapping[orders.Order]
}

func startPostgres(mapping table.Mapping[orders.Order]) func(context.Context, string) (target, error) {
	return func(ctx context.Context, folder string) (target, error) {
		server, err := postgreslab.Start(ctx, folder)
		if err != nil {
			return nil, err
		}
		return postgresTarget{tables{server.DB}, server, mapping}, nil
	}
}

func (t postgresTarget) close() { t.server.Close() }

func (t postgresTarget) ours(ctx context.Context, name string, count int) (time.Duration, error) {
	return runJob(ctx, count, postgres.New(postgres.Config{URL: t.server.URL, Table: name}, t.mapping))
}

// plain inserts with COPY, and upserts from typed arrays.
func (t postgresTarget) plain(ctx context.Context, name string, count int) (time.Duration, error) {
	pool, err := pgxpool.New(ctx, fmt.Sprint(t.server.URL, "&pool_max_conns=", lanes))
	if err != nil {
		return 0, err
	}
	defer pool.Close()
	upsert := "INSERT INTO " + name + ` SELECT * FROM unnest($1::text[], $2::text[], $3::text[], $4::text[], $5::bigint[], $6::bigint[],
		$7::text[], $8::text[], $9::text[], $10::text[], $11::bigint[]) ON CONFLICT (id) DO UPDATE SET ` + assignments("EXCLUDED.%s")
	return runLoop(ctx, count, tableBatch, func(ctx context.Context, _ int, batch []orders.Order, _ bool) error {
		if len(t.mapping.Key) == 0 {
			_, err := pool.CopyFrom(ctx, pgx.Identifier{name}, orderColumns, pgx.CopyFromSlice(len(batch), func(i int) ([]any, error) { return orderRow(batch[i]), nil }))
			return err
		}
		return pgx.BeginFunc(ctx, pool, func(tx pgx.Tx) error {
			for part := range slices.Chunk(batch, 4096) {
				if _, err := tx.Exec(ctx, upsert, orderArrays(part)...); err != nil {
					return err
				}
			}
			return nil
		})
	})
}

func orderArrays(batch []orders.Order) []any {
	var texts [8][]string
	var numbers [3][]int64
	for _, o := range batch {
		for i, text := range [...]string{o.ID, o.Shop, o.User, o.SKU, o.Currency, o.Status, o.Channel, o.City} {
			texts[i] = append(texts[i], text)
		}
		for i, number := range [...]int64{int64(o.Qty), o.Cents, o.TS} {
			numbers[i] = append(numbers[i], number)
		}
	}
	return []any{texts[0], texts[1], texts[2], texts[3], numbers[0], numbers[1], texts[4], texts[5], texts[6], texts[7], numbers[2]}
}
