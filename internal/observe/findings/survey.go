package findings

import "context"

// A Place is an offset in a queue.
type Place struct {
	Topic, Broker string
	Queue         int
	Offset        int64
}

// A BrokerSurvey is what a broker shows of the settings that bound its speed.
type BrokerSurvey struct {
	// Setting returns "" if the broker does not tell. Some settings are secrets.
	Setting func(key string) string
	// Change returns the command that changes a setting.
	Change func(key, value string) string
	// Caps come in pairs, messages and then bytes. The first pair is for recent messages.
	Caps []Cap
	// Hindrances maps each switch that is on and slows pulls to its effect.
	Hindrances map[string]string
	// Reply is to a pull that asked for more than a broker gives by default.
	Reply Reply
}

// A Cap is a setting that bounds the reply to a pull.
type Cap struct {
	Key     string
	Default int
}

// A Reply is the size of the answer to one pull.
type Reply struct {
	Messages, Bytes int
	// Short says that both the request and the queue had room for more.
	Short bool
	Err   error
}

// SurveyBroker asks a broker for its settings, and tries one pull in the name of no consumer.
func SurveyBroker(ctx context.Context, client interface{ opened() *Door }, at Place) BrokerSurvey {
	return client.opened().survey(ctx, at)
}
