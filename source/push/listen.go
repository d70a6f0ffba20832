package push

import (
	"context"

	"github.com/sluice/sluice/codec"
	"github.com/sluice/sluice/internal/mq/pop"
)

// Listen calls handle for each message until the context ends, and acknowledges those for which it returns nil.
// An error, a panic, the timeout or a body that the codec refuses fails that message alone. The message stays
// hidden from other consumers for as long as the call takes.
//
// Cancelling the context is a clean stop. Calls under way get 20 s before their own contexts end, messages that
// have not begun go back to the group, and Listen returns nil. It retries outages, so an error means a wrong
// setting, a proxy that is away at the start, or the guard's refusal.
func Listen[T any](ctx context.Context, config Config, bodies codec.Codec[T], handle func(context.Context, codec.Message[T]) error) error {
	return NewListener(config, bodies, handle).Run(ctx)
}

// A Listener is [Listen] with a health check.
type Listener struct{ listener *pop.Listener }

// NewListener does no I/O.
func NewListener[T any](config Config, bodies codec.Codec[T], handle func(context.Context, codec.Message[T]) error) *Listener {
	return &Listener{pop.NewListener(config.complete(), bodies, handle)}
}

// Run works as [Listen] does.
func (l *Listener) Run(ctx context.Context) error { return l.listener.Run(ctx) }

// Health is nil while the listener runs and all is well. It reports an outage, an intruder in the group, and
// being stuck: holding messages and acknowledging none for a minute, or for a longer [Config.Timeout]. It does no I/O.
func (l *Listener) Health() error { return l.listener.Health() }
