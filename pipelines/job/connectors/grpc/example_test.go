package grpc_test

import (
	"github.com/sluice/sluice/pipelines/job/cli"
	"github.com/sluice/sluice/pipelines/job/connectors/grpc"
)

// The main function of a binary whose jobs may read and send through a proxy.
func Example() {
	cli.Main(grpc.Push(), grpc.Simple(), grpc.Sink())
}
