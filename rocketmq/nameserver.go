package rocketmq

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"sync"
	"time"

	"github.com/sluice/sluice/internal/mq/remoting"
)

// nameServerPatience is how long one name server may take before the next is asked as well.
const nameServerPatience = 300 * time.Millisecond

// askNameServers returns the first successful reply. One that has just started
// knows no topics yet, so a refusal counts only when no other does better.
func (c *Client) askNameServers(ctx context.Context, request *remoting.Command) (*remoting.Command, error) {
	type answer struct {
		server int
		reply  *remoting.Command
		err    error
	}
	var asking sync.WaitGroup
	defer asking.Wait()
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()

	servers, first := c.config.NameServers, int(c.nameServer.Load())
	answers := make(chan answer, len(servers))
	var failures []error
	for asked := 0; len(failures) < len(servers); {
		var impatient <-chan time.Time
		if asked < len(servers) {
			server := (first + asked) % len(servers)
			asking.Go(func() {
				reply, err := c.call(ctx, linkKey{address: servers[server]}, request)
				answers <- answer{server, reply, err}
			})
			asked++
			impatient = time.After(nameServerPatience)
		}
		select {
		case a := <-answers:
			if a.err == nil {
				c.nameServer.Store(int32(a.server))
				return a.reply, nil
			}
			failures = append(failures, a.err)
		case <-impatient:
		}
	}
	return nil, noNameServer(ctx, failures)
}

func noNameServer(ctx context.Context, failures []error) error {
	for _, err := range failures {
		if !isOutage(err) {
			return err
		}
	}
	cause := failures[0]
	for _, err := range failures[1:] {
		cause = fmt.Errorf("%w; %w", cause, err)
	}
	if ctx.Err() != nil && errors.Is(cause, ctx.Err()) {
		return fmt.Errorf("waiting for a name server: %w", cause)
	}
	advice := "check the address, that the server is running, and whether it needs TLS"
	if text := cause.Error(); strings.Contains(text, "tls: ") || strings.Contains(text, "TLS") {
		advice = "check that the server has TLS on, the authority and host name of its certificate, and whether it wants one from clients"
	}
	return fmt.Errorf("no name server answers (%w): %s", cause, advice)
}
