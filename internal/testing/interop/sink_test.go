//go:build integration

package interop

import (
	"time"

	"github.com/sluice/sluice/codec"
	"github.com/sluice/sluice/internal/testing/lab/readers"
	"github.com/sluice/sluice/sink"
	"github.com/sluice/sluice/sink/producer"
	"github.com/sluice/sluice/sink/sinktest"
)

const sinkTopic = "exact"

func exactSink(nameServer string) sink.Sink[sinktest.Record] {
	config := producer.Config{NameServers: []string{nameServer}, Topic: sinkTopic, Timeout: 3 * time.Second}
	return producer.New(config, codec.JSON[sinktest.Record](), readers.ByTask)
}
