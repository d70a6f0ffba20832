package file_test

import (
	"github.com/sluice/sluice/pipelines/job/cli"
	"github.com/sluice/sluice/pipelines/job/connectors/file"
)

// The main function of a binary whose jobs may write local files.
func Example() {
	cli.Main(file.Sink())
}
