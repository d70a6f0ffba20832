package mysql_test

import (
	"github.com/sluice/sluice/pipelines/job/cli"
	"github.com/sluice/sluice/pipelines/job/connectors/mysql"
)

// The main function of a binary whose jobs may write to MySQL.
func Example() {
	cli.Main(mysql.Sink())
}
