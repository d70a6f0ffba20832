package postgres_test

import (
	"github.com/sluice/sluice/pipelines/job/cli"
	"github.com/sluice/sluice/pipelines/job/connectors/postgres"
)

// The main function of a binary whose jobs may write to PostgreSQL.
func Example() {
	cli.Main(postgres.Sink())
}
