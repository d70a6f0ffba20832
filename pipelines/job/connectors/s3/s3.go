// Package s3 gives job files the sink that writes to S3.
package s3

import (
	"time"

	"github.com/sluice/sluice/internal/jobfile/build"
	"github.com/sluice/sluice/internal/jobfile/files"
	"github.com/sluice/sluice/internal/rows"
	"github.com/sluice/sluice/pipelines/job"
	"github.com/sluice/sluice/sink"
	"github.com/sluice/sluice/sink/s3"
)

// Sink is the sink s3.
func Sink() job.Component {
	return job.Component(build.Kind[build.Sink, keys]("s3", "Writes the same formats as file into a bucket"))
}

type keys struct {
	Bucket       string     `key:"bucket,required" example:"archive" doc:"It must exist"`
	Prefix       string     `key:"prefix" example:"orders" unset:"the bucket's top" doc:"A folder in it"`
	Endpoint     string     `key:"endpoint" example:"http://localhost:9000" unset:"Amazon S3" doc:"The server's URL"`
	Region       string     `key:"region" unset:"$AWS_REGION, $AWS_DEFAULT_REGION" doc:"Without one, the server is asked"`
	TLS          *build.TLS `key:"tls" unset:"the system's roots" doc:"For an https endpoint"`
	AccessKey    string     `key:"access_key" unset:"the AWS_ variables, then the profile in ~/.aws" doc:"The account"`
	SecretKey    string     `key:"secret_key" doc:"Its secret"`
	SessionToken string     `key:"session_token" doc:"For temporary credentials"`
	InstanceRole bool       `key:"instance_role" default:"false" doc:"Uses the role of the EC2 instance, ECS task or EKS pod. No metadata service is asked otherwise"`
	files.Layout
	RollAfter time.Duration `key:"roll_after,starter" default:"10m" doc:"A task finishes its files at the first checkpoint this long after their first record"`
	Timeout   time.Duration `key:"timeout" default:"1m" doc:"For one request, which carries at most 8 MiB"`
}

func (k *keys) BuildSink(s build.Scope) sink.Sink[rows.Row] {
	format, folders := k.Build(s)
	return s3.New(s3.Config{
		Bucket: k.Bucket, Prefix: k.Prefix, Endpoint: k.Endpoint, Region: k.Region, TLS: k.TLS.Config(s.Builder),
		AccessKey: k.AccessKey, SecretKey: k.SecretKey, SessionToken: k.SessionToken, InstanceRole: k.InstanceRole,
		Timeout: k.Timeout, RollAfter: k.RollAfter, RollBytes: int64(k.RollBytes), Compression: k.Compression,
	}, format, folders...)
}
