package job

import (
	"github.com/sluice/sluice/sink"
	"github.com/sluice/sluice/sink/s3"
)

type s3Spec struct {
	Bucket       setting  `key:"bucket,required"`
	Prefix       setting  `key:"prefix"`
	Endpoint     setting  `key:"endpoint"`
	Region       setting  `key:"region"`
	TLS          *tlsSpec `key:"tls"`
	AccessKey    setting  `key:"access_key"`
	SecretKey    setting  `key:"secret_key"`
	SessionToken setting  `key:"session_token"`
	InstanceRole setting  `key:"instance_role"`
	Timeout      setting  `key:"timeout"`
	filesSpec
}

func (s *s3Spec) build(b *builder) sink.Sink[record] {
	config := s3.Config{
		Bucket: s.Bucket.value, Prefix: s.Prefix.value, Endpoint: s.Endpoint.value, Region: s.Region.value, TLS: b.tls(s.TLS),
		AccessKey: s.AccessKey.value, SecretKey: s.SecretKey.value, SessionToken: s.SessionToken.value,
		InstanceRole: b.choice(s.InstanceRole, "true", "false") == "true", Timeout: b.positiveDuration(s.Timeout),
		RollAfter: b.positiveDuration(s.RollAfter), RollBytes: b.size(s.RollSize), Compression: s.compression(b),
	}
	as, folders := s.layout(b, s.Bucket.at)
	return s3.New(config, as, folders...)
}
