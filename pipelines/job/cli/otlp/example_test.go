package otlp_test

import (
	"github.com/sluice/sluice/pipelines/job/cli"
	_ "github.com/sluice/sluice/pipelines/job/cli/otlp"
)

// The main function of a binary that exports to the collector at OTEL_EXPORTER_OTLP_ENDPOINT.
func Example() {
	cli.Main()
}
