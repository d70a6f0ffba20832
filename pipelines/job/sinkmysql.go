package job

import (
	"github.com/sluice/sluice/sink"
	"github.com/sluice/sluice/sink/mysql"
)

type mysqlSpec struct {
	tableSpec
	TLS *tlsSpec `key:"tls"`
}

func (s *mysqlSpec) build(b *builder) sink.Sink[record] {
	return mysql.New(mysql.Config{
		URL: s.URL.value, Password: s.Password.value, TLS: b.tls(s.TLS), Table: s.Table.value, Markers: s.Markers.value,
		TimeZone: s.TimeZone.value, Connections: b.count(s.Connections), Timeout: b.positiveDuration(s.Timeout),
	}, s.mapping(b))
}
