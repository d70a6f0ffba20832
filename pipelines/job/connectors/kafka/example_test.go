package kafka_test

import (
	"github.com/sluice/sluice/pipelines/job/cli"
	"github.com/sluice/sluice/pipelines/job/connectors/kafka"
)

// The main function of a binary whose jobs may write to Kafka.
func Example() {
	cli.Main(kafka.Sink())
}
