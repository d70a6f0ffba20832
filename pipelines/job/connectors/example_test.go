package connectors_test

import (
	"github.com/sluice/sluice/pipelines/job/cli"
	"github.com/sluice/sluice/pipelines/job/connectors"
)

// The main function of a binary with every connector.
func Example() {
	cli.Main(connectors.All()...)
}
