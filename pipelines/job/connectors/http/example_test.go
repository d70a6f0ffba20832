package http_test

import (
	"github.com/sluice/sluice/pipelines/job/cli"
	"github.com/sluice/sluice/pipelines/job/connectors/http"
)

// The main function of a binary whose jobs may call an HTTP endpoint.
func Example() {
	cli.Main(http.Sink())
}
