package job

// These types declare the keys of a job file. The tag gives a key's name, and marks it as required,
// or as one of its struct's alternatives, of which exactly one must be given.

type jobSpec struct {
	Name       setting         `key:"name,required"`
	Source     sourceSpec      `key:"source,required"`
	Steps      []stepSpec      `key:"steps"`
	Sink       sinkSpec        `key:"sink,required"`
	BadRecords *badRecordsSpec `key:"bad_records"`
	Shuffle    setting         `key:"shuffle"`
	Delivery   setting         `key:"delivery"`
	Checkpoint checkpointSpec  `key:"checkpoint"`
}

type sourceSpec struct {
	Pull   *pullSpec   `key:"pull,alternative"`
	Simple *simpleSpec `key:"simple,alternative"`
	Push   *pushSpec   `key:"push,alternative"`

	File *fileSourceSpec `key:"file,alternative"`
}

// consumerSpec holds the keys of every RocketMQ source.
type consumerSpec struct {
	Topic     setting  `key:"topic,required"`
	Group     setting  `key:"group,required"`
	Tags      setting  `key:"tags"`
	SQL       setting  `key:"sql"`
	Format    setting  `key:"format"`
	AccessKey setting  `key:"access_key"`
	SecretKey setting  `key:"secret_key"`
	TLS       *tlsSpec `key:"tls"`
	Guard     setting  `key:"guard"`
}

type popSpec struct {
	Endpoint    setting   `key:"endpoint,required"`
	NameServers []setting `key:"nameservers"`
	consumerSpec
	Timeout setting `key:"timeout"`
}

type simpleSpec struct {
	popSpec
	BatchSize setting   `key:"batch_size"`
	Receives  setting   `key:"receives"`
	Invisible setting   `key:"invisible"`
	LongPoll  setting   `key:"long_poll"`
	RateLimit setting   `key:"rate_limit"`
	Backoff   []setting `key:"backoff"`
}

type pushSpec struct {
	popSpec
	Concurrency setting `key:"concurrency"`
}

type pullSpec struct {
	NameServers []setting `key:"nameservers,required"`
	consumerSpec
	Namespace     setting        `key:"namespace"`
	Start         setting        `key:"start"`
	StartGroup    setting        `key:"start_group"`
	StartFallback setting        `key:"start_fallback"`
	Stop          setting        `key:"stop"`
	OutOfRange    setting        `key:"out_of_range"`
	EventTime     *eventTimeSpec `key:"event_time"`
}

type tlsSpec struct {
	CA         setting `key:"ca"`
	Cert       setting `key:"cert"`
	Key        setting `key:"key"`
	ServerName setting `key:"server_name"`
}

type eventTimeSpec struct {
	Field    setting `key:"field,required"`
	MaxDelay setting `key:"max_delay"`
	Unit     setting `key:"unit"`
}

type stepSpec struct {
	Filter    *setting       `key:"filter,alternative"`
	Map       *namedSettings `key:"map,alternative"`
	Aggregate *aggregateSpec `key:"aggregate,alternative"`
}

type aggregateSpec struct {
	Name   setting       `key:"name,required"`
	Key    setting       `key:"key,required"`
	Window windowSpec    `key:"window,required"`
	Fields namedSettings `key:"fields,required"`
}

type windowSpec struct {
	Tumbling setting `key:"tumbling,required"`
}

// Each of these is a [sinkBuilder], declared in a file of its own.
type sinkSpec struct {
	File *fileSpec `key:"file,alternative"`
	S3   *s3Spec   `key:"s3,alternative"`

	Postgres *postgresSpec `key:"postgres,alternative"`
	MySQL    *mysqlSpec    `key:"mysql,alternative"`

	Redis *redisSpec `key:"redis,alternative"`
	Kafka *kafkaSpec `key:"kafka,alternative"`

	Stdout *stdoutSpec `key:"stdout,alternative"`

	RocketMQ *rocketmqSpec `key:"rocketmq,alternative"`
	Proxy    *proxySpec    `key:"rocketmq_proxy,alternative"`
	HTTP     *httpSpec     `key:"http,alternative"`
}

type checkpointSpec struct {
	Store    setting `key:"store"`
	Interval setting `key:"interval"`
	Lease    setting `key:"lease"`
}
