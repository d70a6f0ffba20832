package main

import (
	"context"
	"log/slog"
	"path/filepath"

	"github.com/sluice/sluice/pipelines/job"
	"github.com/sluice/sluice/pipelines/job/connectors/file"
)

// totalsFile runs the example job file as it stands. Its time includes reading the file and connecting.
func totalsFile(ctx context.Context, folder string) error {
	env := map[string]string{
		"NAMESRV": *nameServer, "TOPIC": *topic, "GROUP": filepath.Base(folder), "OUT": filepath.Join(folder, "out"), "STORE": filepath.Join(folder, "state.db"),
	}
	var m meter
	m.begin()
	p, err := job.Load("examples/totals/totals.yaml", job.Options{
		Components: []job.Component{file.Sink()}, Logger: slog.New(slog.DiscardHandler),
		LookupEnv: func(name string) (string, bool) { return env[name], true },
	})
	if err != nil {
		return err
	}
	if err := p.Run(ctx); err != nil {
		return err
	}
	if err := m.report(); err != nil {
		return err
	}
	return verify(env["OUT"])
}
