// Command sluice runs stream jobs on Apache RocketMQ from job files.
package main

import "github.com/sluice/sluice/pipelines/job/cli"

func main() { cli.Main() }
