package s3_test

import (
	"github.com/sluice/sluice/pipelines/job/cli"
	"github.com/sluice/sluice/pipelines/job/connectors/s3"
)

// The main function of a binary whose jobs may write to S3.
func Example() {
	cli.Main(s3.Sink())
}
