package kafka

import (
	"cmp"
	"crypto/tls"
	"errors"
	"fmt"
	"net"
	"strconv"
	"strings"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/sasl"
	"github.com/twmb/franz-go/pkg/sasl/plain"
	"github.com/twmb/franz-go/pkg/sasl/scram"
)

// Config says where to write.
type Config struct {
	// Brokers holds the host:port of at least one broker.
	Brokers []string
	// Topic takes the records that name no other. It must exist even if all do, since the markers are offsets of it.
	Topic string
	// OtherTopics are those that a record may choose beside Topic. All are checked at the start.
	OtherTopics []string
	// TLS is off if nil.
	TLS  *tls.Config
	SASL SASL
	// Compression is "snappy", the default, "lz4", "zstd", "gzip" or "none".
	Compression string
	// Timeout bounds one try at a commit, 30 s by default. It is also the transaction timeout, so a worker
	// that dies with no successor holds up consumers for that long.
	Timeout time.Duration
	// IDPrefix begins the transactional ids and the names of the markers' groups, "sluice-" by default.
	// Change it only after a clean stop.
	IDPrefix string
	// AtLeastOnce does without transactions and markers, and the rights for them. A crash may then repeat records.
	AtLeastOnce bool
}

// SASL is a login. The zero value is none.
type SASL struct {
	// Mechanism is "PLAIN", "SCRAM-SHA-256" or "SCRAM-SHA-512".
	Mechanism      string
	User, Password string
}

func (s SASL) mechanism() (sasl.Mechanism, error) {
	if s.User == "" || s.Password == "" {
		return nil, errors.New("a SASL login needs a user and a password")
	}
	switch strings.ToUpper(s.Mechanism) {
	case "PLAIN":
		return plain.Auth{User: s.User, Pass: s.Password}.AsMechanism(), nil
	case "SCRAM-SHA-256":
		return scram.Auth{User: s.User, Pass: s.Password}.AsSha256Mechanism(), nil
	case "SCRAM-SHA-512":
		return scram.Auth{User: s.User, Pass: s.Password}.AsSha512Mechanism(), nil
	}
	return nil, errors.New("the SASL mechanism must be PLAIN, SCRAM-SHA-256 or SCRAM-SHA-512")
}

var compressions = map[string]kgo.CompressionCodec{
	"snappy": kgo.SnappyCompression(), "lz4": kgo.Lz4Compression(), "zstd": kgo.ZstdCompression(), "gzip": kgo.GzipCompression(), "none": kgo.NoCompression(),
}

func (c Config) topics() []string { return append([]string{c.Topic}, c.OtherTopics...) }

// options checks the settings, and gives those that every client has.
func (c Config) options() ([]kgo.Opt, error) {
	if len(c.Brokers) == 0 || c.Topic == "" {
		return nil, errors.New("the Kafka sink needs brokers and a topic")
	}
	for i, broker := range c.Brokers {
		host, port, err := net.SplitHostPort(broker)
		// The address is not repeated, as a malformed one may hold a password.
		if _, badPort := strconv.ParseUint(port, 10, 16); err != nil || badPort != nil || host == "" || strings.ContainsAny(host, "@/ ,;") {
			return nil, fmt.Errorf("the address of Kafka broker %d is malformed; write one host:port, with no scheme or login", i+1)
		}
	}
	for _, topic := range c.topics() {
		if err := checkTopicName(topic); err != nil {
			return nil, err
		}
	}
	compression, known := compressions[cmp.Or(c.Compression, "snappy")]
	switch {
	case !known:
		return nil, fmt.Errorf("the compression is %q; use snappy, lz4, zstd, gzip or none", c.Compression)
	case c.Timeout < time.Second:
		return nil, fmt.Errorf("the Kafka sink's timeout is %v; it must be at least 1s", c.Timeout)
	case strings.ContainsFunc(c.IDPrefix, unfitForName):
		return nil, fmt.Errorf("the id prefix is %q; use letters, digits, '.', '_' and '-'", c.IDPrefix)
	}
	options := []kgo.Opt{
		kgo.SeedBrokers(c.Brokers...), kgo.ClientID("sluice"), kgo.DisableClientMetrics(), kgo.ProducerBatchCompression(compression),
		kgo.MetadataMinAge(250 * time.Millisecond), kgo.RetryBackoffFn(retryPause),
	}
	if c.TLS != nil {
		options = append(options, kgo.DialTLSConfig(c.TLS))
	}
	if c.SASL != (SASL{}) {
		mechanism, err := c.SASL.mechanism()
		if err != nil {
			return nil, err
		}
		options = append(options, kgo.SASL(mechanism))
	}
	return options, nil
}

// retryPause starts far below the driver's 250 ms, since a coordinator is often busy for just a moment.
func retryPause(failures int) time.Duration { return 10 * time.Millisecond << min(failures, 6) }
