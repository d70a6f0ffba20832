// Command ownbinary is the manual's binary with a sink of its own.
package main

import (
	"github.com/sluice/sluice/internal/testing/release/manual/mysink"
	"github.com/sluice/sluice/pipelines/job"
	"github.com/sluice/sluice/pipelines/job/cli"
	"github.com/sluice/sluice/sink"
)

// An Order is the reader's record.
type Order struct{ ID, Shop string }

type settings struct {
	URL string `key:"url,required" doc:"Where to write"`
}

func main() {
	cli.Main(job.Sink("mysink", "Writes orders to my store", func(s settings) (sink.Sink[Order], error) {
		return mysink.New[Order](s.URL), nil
	}))
}
