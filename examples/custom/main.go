// Command custom is a sluice binary with a step of its own, and with PostgreSQL as its only optional connector.
//
//	go run ./examples/custom try examples/custom/masked.yaml --input orders.jsonl
package main

import (
	"strings"

	"github.com/sluice/sluice/operators"
	"github.com/sluice/sluice/pipelines"
	"github.com/sluice/sluice/pipelines/job"
	"github.com/sluice/sluice/pipelines/job/cli"
	"github.com/sluice/sluice/pipelines/job/connectors/postgres"
)

func main() {
	cli.Main(postgres.Sink(), job.Step("mask", "Hides most of a user's name", mask))
}

type maskSettings struct {
	Keep int `key:"keep,zero" default:"1" doc:"How many letters stay"`
}

type purchase struct {
	User  string `json:"user"`
	Cents int64  `json:"cents"`
}

func mask(settings maskSettings, in pipelines.Stream[purchase], stage string) (pipelines.Stream[purchase], error) {
	return operators.Map(in, stage, func(p purchase) (purchase, error) {
		letters := []rune(p.User)
		kept := min(settings.Keep, len(letters))
		p.User = string(letters[:kept]) + strings.Repeat("*", len(letters)-kept)
		return p, nil
	}), nil
}
