package s3_test

import (
	"context"
	"time"

	"github.com/sluice/sluice/codec"
	"github.com/sluice/sluice/pipelines"
	"github.com/sluice/sluice/sink/format"
	"github.com/sluice/sluice/sink/s3"
	"github.com/sluice/sluice/source/pull"
)

// This needs a bucket, and takes its credentials from the AWS variables or files.
func Example() {
	type event struct {
		Name string    `json:"name"`
		At   time.Time `json:"at"`
	}
	byDay := format.ByTime("date=2006-01-02", time.UTC, func(e event) (time.Time, error) { return e.At, nil })
	bucket := s3.New(s3.Config{Bucket: "lake", Prefix: "events", Compression: format.Gzip}, format.JSONLines[event](), byDay)

	p := pipelines.New(pipelines.Config{Name: "archive"})
	topic := pull.New(pull.Config{NameServers: []string{"localhost:9876"}, Topic: "events", Group: "archive"}, codec.JSON[event]())
	pipelines.To(pipelines.From(p, "events", topic), "out", bucket)
	if err := p.Run(context.Background()); err != nil {
		panic(err)
	}
}
