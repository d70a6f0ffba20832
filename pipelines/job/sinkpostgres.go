package job

import (
	"github.com/sluice/sluice/sink"
	"github.com/sluice/sluice/sink/postgres"
)

type postgresSpec struct{ tableSpec }

func (s *postgresSpec) build(b *builder) sink.Sink[record] {
	return postgres.New(postgres.Config{
		URL: s.URL.value, Password: s.Password.value, Table: s.Table.value, Markers: s.Markers.value,
		TimeZone: s.TimeZone.value, Connections: b.count(s.Connections), Timeout: b.positiveDuration(s.Timeout),
	}, s.mapping(b))
}
