package producer

import (
	"context"
	"fmt"
	"math"
	"slices"

	"golang.org/x/sync/errgroup"

	"github.com/sluice/sluice/checkpoint"
	"github.com/sluice/sluice/rocketmq"
	"github.com/sluice/sluice/sink"
)

// A marker says how far a task has come with one topic on one broker. The broker keeps it as the read-back group's
// offset in a queue that does not exist, where it outlasts the messages. Brokers save offsets only every few seconds,
// and a woken owner may write an old one, so a marker can be behind but is never ahead.
type marker struct {
	// next is the number after the last record of the last commit that began.
	next int64
	done bool
}

// In the offset, these low bits hold the marker. The bits above tell apart two senders that share a queue id.
const markerBits = 48

// A site is a topic on one broker.
type site struct{ topic, broker string }

func siteOf(q rocketmq.Queue) site { return site{q.Topic, q.Broker} }

func (w *writer) markerQueue(at site) rocketmq.Queue {
	return rocketmq.Queue{Topic: at.topic, Broker: at.broker, ID: 1<<30 + int(w.sender%(1<<30))}
}

func (w *writer) markerOwner() int64 { return int64(w.sender >> (markerBits + 1)) }

func (w *writer) writeMarkers(ctx context.Context, sites []site, m marker) error {
	offset := w.markerOwner()<<markerBits | m.next<<1
	if m.done {
		offset++
	}
	var writing errgroup.Group
	for _, at := range sites {
		writing.Go(func() error {
			return withWayOut(w.client.SetGroupOffset(ctx, w.ReadBackGroup, w.markerQueue(at), offset), at.broker)
		})
	}
	return writing.Wait()
}

// checkMarker reads a marker before this owner first writes it, and fails if it is ahead of the checkpoint store.
func (w *writer) checkMarker(ctx context.Context, q rocketmq.Queue) error {
	if _, checked := w.markers[siteOf(q)]; checked {
		return nil
	}
	offset, found, err := w.client.GroupOffset(ctx, w.ReadBackGroup, w.markerQueue(siteOf(q)))
	if err == nil && !found {
		// A broker takes offsets only for a group that it knows, and a pull creates the group where that is allowed.
		_, err = w.client.Scan(ctx, w.ReadBackGroup, q, math.MaxInt64, func(*rocketmq.Message) bool { return false })
	}
	if err != nil {
		return withWayOut(err, q.Broker)
	}
	var m marker
	if found && offset>>markerBits == w.markerOwner() {
		m = marker{next: offset % (1 << markerBits) >> 1, done: offset%2 == 1}
	}
	if m.next > w.inherited {
		return fmt.Errorf("%w: %w: task %s has sent %d records, some to topic %s on %s, and the store knows of only %d; "+
			"restore the store's latest data, or go on with `sluice reset`, which repeats output",
			sink.ErrPermanent, checkpoint.ErrBehind, w.task.Name, m.next, q.Topic, q.Broker, w.inherited)
	}
	w.markers[siteOf(q)] = m
	return nil
}

// markBegun also spares the lanes that an earlier owner is known to have finished.
func (w *writer) markBegun(ctx context.Context) error {
	if w.begun != nil {
		return nil
	}
	sites := []site{}
	for _, l := range w.lanes {
		if slices.Contains(w.RetiredBrokers, l.queue.Broker) {
			continue
		}
		if err := w.checkMarker(ctx, l.queue); err != nil {
			return err
		}
		if at := siteOf(l.queue); w.markers[at] == (marker{next: w.committed.Next, done: true}) {
			l.waiting = nil
		} else if !slices.Contains(sites, at) {
			sites = append(sites, at)
		}
	}
	if err := w.writeMarkers(ctx, sites, marker{next: w.committed.Next}); err != nil {
		return err
	}
	w.begun = sites
	return nil
}

// markDone may fail, since without it the next owner merely reads the queues back.
func (w *writer) markDone(ctx context.Context) {
	_ = w.writeMarkers(ctx, w.begun, marker{next: w.committed.Next, done: true})
}
