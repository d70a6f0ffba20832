package rocketmq

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"
	"sync"

	"github.com/sluice/sluice/internal/mq/remoting"
)

// CreateFIFOGroup is [Client.CreateGroup] for a group whose push and simple consumers get each message
// group in order. A group that exists without order is left as it is.
func (c *Client) CreateFIFOGroup(ctx context.Context, group string) error {
	if err := c.checkGroup(group); err != nil {
		return err
	}
	if err := c.createFIFOGroup(ctx, c.qualify(group)); err != nil {
		return fmt.Errorf("creating group %s: %w", group, err)
	}
	return nil
}

func (c *Client) createFIFOGroup(ctx context.Context, group string) error {
	masters, err := c.masters(ctx)
	if err != nil {
		return err
	}
	var mu sync.Mutex
	var missing []string
	unordered := false
	// All groups are listed, since a broker that is asked for one creates it, without order.
	err = cmp.Or(each(slices.Collect(maps.Values(masters)), func(address string) error {
		reply, err := c.call(ctx, linkKey{address: address}, newRequest(remoting.GetAllGroupConfigs))
		if err != nil {
			return err
		}
		all, err := remoting.UnmarshalBody[struct {
			SubscriptionGroupTable map[string]struct{ ConsumeMessageOrderly bool }
		}](reply.Body)
		mu.Lock()
		defer mu.Unlock()
		if config, found := all.SubscriptionGroupTable[group]; !found {
			missing = append(missing, address)
		} else if !config.ConsumeMessageOrderly {
			unordered = true
		}
		return err
	})...)
	if err != nil || unordered {
		return err
	}
	// A checked name needs no escaping.
	return c.tell(ctx, missing, &remoting.Command{Code: remoting.CreateGroup, Body: []byte(`{"groupName":"` + group + `","consumeMessageOrderly":true}`)})
}
