package pop

import (
	"context"
	"strings"
	"sync"

	"github.com/sluice/sluice/internal/backoff"
)

// A link keeps a session with any one of a set of proxies that stand in for each other.
type link struct {
	addresses []string
	acks      chan *ack
	life      context.Context
	end       context.CancelFunc
	users     sync.WaitGroup

	mu      sync.Mutex
	current *session
	up      chan struct{} // closed while there is a session
}

// linkTo starts a link unless there is one. It is given a session if one is open already.
func (c *consumer) linkTo(addresses []string, open *session) *link {
	name := strings.Join(addresses, ";")
	if l := c.links[name]; l != nil {
		return l
	}
	l := &link{addresses: addresses, acks: make(chan *ack, maxAcks), up: make(chan struct{})}
	l.life, l.end = context.WithCancel(c.connected)
	c.links[name] = l
	c.linked.Go(func() { c.keep(l, "proxy "+name, open) })
	for range ackCalls {
		c.linked.Go(func() { c.sendAcks(l) })
	}
	return l
}

// use runs work in a group, and keeps the link until it is done.
func (l *link) use(group *sync.WaitGroup, work func()) {
	l.users.Add(1)
	group.Go(func() {
		defer l.users.Done()
		work()
	})
}

// retire ends a link that the route no longer names, once its messages are settled.
func (l *link) retire() {
	l.users.Wait()
	l.end()
}

func (c *consumer) keep(l *link, subject string, s *session) {
	defer func() {
		if c.connected.Err() == nil {
			c.job.Trouble(subject, nil)
		}
	}()
	for failures := 0; ; failures++ {
		var err error
		if s == nil {
			s, err = c.openSession(l.life, l.addresses[failures%len(l.addresses)])
		}
		if err == nil {
			c.job.Trouble(subject, nil)
			l.set(s)
			err = c.tend(l.life, s)
			l.set(nil)
			s, failures = nil, 0
		}
		if l.life.Err() != nil {
			return
		}
		c.job.Trouble(subject, err)
		if backoff.Wait(l.life, failures) != nil {
			return
		}
	}
}

func (l *link) set(s *session) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.current = s
	if s != nil {
		close(l.up)
	} else {
		l.up = make(chan struct{})
	}
}

// session waits until there is one.
func (l *link) session(ctx context.Context) (*session, error) {
	for {
		l.mu.Lock()
		s, up := l.current, l.up
		l.mu.Unlock()
		if s != nil {
			return s, nil
		}
		select {
		case <-up:
		case <-l.life.Done():
			return nil, errRetired
		case <-ctx.Done():
			return nil, ctx.Err()
		}
	}
}

// call makes one signed request.
func (c *consumer) call(ctx context.Context, l *link, do func(context.Context, *session) error) error {
	s, err := l.session(ctx)
	if err != nil {
		return err
	}
	ctx, cancel := c.request(ctx)
	defer cancel()
	return do(ctx, s)
}
