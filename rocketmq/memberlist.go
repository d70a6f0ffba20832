package rocketmq

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"sync"
	"time"

	"github.com/sluice/sluice/internal/mq/remoting"
)

// A memberList is who is in a group. Each broker has its own list, and forgets it in
// a restart, so a member counts as long as any broker lists it.
type memberList struct {
	consumer *PullConsumer
	members  []string // sorted; nil until a lookup has succeeded, and then always with this member
	changed  time.Time
	departed map[string]time.Time // those that may have left locks behind
	listings map[string]listing   // by address
}

// A listing is since when a broker has listed this member without a break.
type listing struct {
	conn  *remoting.Conn
	since time.Time
}

// refresh asks the brokers. After an error the members are as they were.
func (r *memberList) refresh(ctx context.Context) error {
	client := r.consumer.client
	var mu sync.Mutex
	var members []string
	listings := map[string]listing{}
	errs := each(slices.Sorted(maps.Keys(r.consumer.masters())), func(address string) error {
		ids, err := r.consumer.client.membersAt(ctx, address, r.consumer.group)
		if err != nil {
			return err
		}
		mu.Lock()
		defer mu.Unlock()
		members = append(members, ids...)
		if !slices.Contains(ids, client.id) {
			return fmt.Errorf("%s does not list this member: if that lasts, check that the group exists and that rejectPullConsumerEnable is off", address)
		}
		l := r.listings[address]
		if conn := client.connected(linkKey{address: address}); conn == nil || conn != l.conn {
			l = listing{conn: conn}
			if r.members != nil {
				l.since = time.Now()
			}
		}
		listings[address] = l
		return nil
	})
	// A failed lookup is no break, as long as the connection lasts.
	maps.DeleteFunc(r.listings, func(_ string, l listing) bool { return l.conn == nil || isDone(l.conn.Done()) })
	maps.Copy(r.listings, listings)
	if len(listings) == 0 {
		return cmp.Or(cmp.Or(errs...), errors.New("no broker has a readable queue"))
	}
	established := func(l listing) bool { return time.Since(l.since) > client.lease }
	if !slices.ContainsFunc(slices.Collect(maps.Values(listings)), established) {
		// This member had to join again everywhere, so the others get time to do the same.
		members = append(members, r.members...)
	}
	slices.SortFunc(members, compareAsJava)
	r.update(slices.Compact(members))
	return nil
}

func (r *memberList) update(members []string) {
	if slices.Equal(members, r.members) {
		return
	}
	r.changed = time.Now()
	for _, id := range r.members {
		r.departed[id] = r.changed
	}
	for _, id := range members {
		delete(r.departed, id)
	}
	r.members = members
}

// longAlone reports whether the lease of any other member, seen or not, has run out.
func (r *memberList) longAlone() bool {
	return len(r.members) == 1 && time.Since(r.changed) > r.consumer.client.lease
}
