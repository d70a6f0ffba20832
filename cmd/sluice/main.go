// Command sluice runs stream jobs on Apache RocketMQ from job files.
package main

import (
	"github.com/sluice/sluice/pipelines/job/cli"
	_ "github.com/sluice/sluice/pipelines/job/cli/otlp" // the exporters
	"github.com/sluice/sluice/pipelines/job/connectors"
)

func main() { cli.Main(connectors.All()...) }
