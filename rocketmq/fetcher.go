package rocketmq

import (
	"slices"
	"time"

	"github.com/sluice/sluice/internal/mq/remoting"
)

const (
	maxPullsPerQueue = 32
	minPullsPerQueue = 2
	// The queues of one consumer share this many pulls in flight, within the two bounds above.
	pullsPerConsumer = 256
	// A proxy drops a reply when 64 KiB are already waiting on its connection.
	proxyBytesInFlight = 56 << 10

	holdTime = 15 * time.Second
	// A broker looks for held pulls that have timed out only every 5 s.
	holdSlack = 10 * time.Second
)

// A fetcher reads ahead in one queue. It has no goroutine while all is well:
// replies and polls drive it, under the consumer's lock.
//
// Offsets below position have been polled. Those from there to cursor are in
// ready. Beyond, window holds the pulls that are in flight or that came back
// early, in order of offset; they may overlap or leave gaps.
type fetcher struct {
	consumer *PullConsumer
	queue    Queue
	filter   *filter
	wake     chan struct{} // for PollQueue
	fields   remoting.Fields

	position   int64
	ready      []chunk
	readyBytes int
	taken      []chunk // reused by each poll
	decoding   bool
	seeks      uint64
	paused     bool
	removed    bool
	stuck      error // ends reading until Seek, once ready is empty

	polled      int64 // position, but for the empty batches that Poll keeps to itself
	unannounced bool  // OnAssigned has yet to return

	round        uint64 // replies to earlier rounds are stale
	cursor       int64
	window       []*pull
	windowBytes  int
	inFlight     int // of window
	depth        int // grows with each reply, so that trouble is met gently
	stride       stride
	largestReply int   // ever, so that a proxy's limit is not run into twice
	holding      *pull // the long poll at the end of the queue
	end          int64 // the highest end that this round has seen, or -1
	// lastStart and lastEnd are the queue's range as last seen.
	lastStart, lastEnd int64
	endAtTick          int64

	claim *claim      // if the consumer has subscribed
	index *indexWatch // if the consumer watches indexes

	continuity
	queueEnd
	health
}

// seek forgets all that was read ahead.
func (f *fetcher) seek(offset int64) {
	f.dropReady()
	f.seeks++
	f.position, f.polled, f.cursor = offset, offset, offset
	f.proof, f.offered, f.queueEnd = Proof{}, Proof{}, queueEnd{}
	if f.stuck != nil {
		f.stuck, f.since = nil, time.Time{}
	}
	f.beyondSince = time.Time{}
	f.newRound()
}

func (f *fetcher) dropReady() {
	for _, c := range f.ready {
		c.buffer.Release()
	}
	f.ready, f.readyBytes = nil, 0
}

// newRound gives up the pulls beyond the cursor.
func (f *fetcher) newRound() {
	for _, p := range f.window {
		p.buffer.Release()
	}
	f.round++
	f.window, f.windowBytes, f.inFlight, f.holding = nil, 0, 0, nil
	f.depth, f.end = 1, -1
	f.checked, f.checking, f.askingForEnd = time.Time{}, false, false
	f.filter = f.consumer.filters[f.queue.Topic].on(storage{})
}

func (f *fetcher) canPull() bool { return f.conn != nil && !f.paused && !f.removed && f.stuck == nil }

// pump starts all the pulls that there is room for. It guesses only offsets that the queue is known to have.
func (f *fetcher) pump() {
	// Until a round's first check has ended, the filter may be wider than it need be.
	if !f.canPull() || f.checking && f.checked.IsZero() {
		return
	}
	if len(f.window) == 0 && f.cursor >= f.end {
		if f.end < 0 {
			f.probe()
		} else if f.holding == nil && f.hasRoom(f.cursor, f.stride.offsets) {
			f.holding = f.send(f.cursor, f.stride.offsets, f.stride.largest(), holdTime)
		}
		return
	}
	for i, at := 0, f.cursor; ; {
		for ; i < len(f.window) && f.window[i].from <= at; i++ {
			at = max(at, f.window[i].to)
		}
		limit := f.end
		if i < len(f.window) {
			limit = f.window[i].from
		}
		span := min(limit-at, f.stride.offsets)
		if span <= 0 || !f.hasRoom(at, span) || !f.start(i, at, span) {
			return
		}
	}
}

// probe asks for the messages at the cursor, not knowing whether there are any.
func (f *fetcher) probe() {
	if f.canPull() && len(f.window) == 0 && f.hasRoom(f.cursor, f.stride.offsets) {
		f.start(0, f.cursor, f.stride.offsets)
	}
}

// hasRoom gives each queue an equal share of the prefetch, so one that is not polled starves no other.
func (f *fetcher) hasRoom(at, span int64) bool {
	if f.link.viaProxy() && f.inFlight > 0 && (f.inFlight+1)*f.largestReply > proxyBytesInFlight {
		return false
	}
	if at == f.cursor && f.readyBytes == 0 {
		return true
	}
	queues, bytes := len(f.consumer.turns), int(span*f.stride.bytesPerOffset)
	share := f.consumer.config.PrefetchBytes / queues
	// Large replies need few pulls to fill a round trip, and more would only push them out of the processor's cache.
	depth := min(f.depth, max(min(pullsPerConsumer/queues, share/4/max(bytes, 1)), minPullsPerQueue))
	return f.inFlight < depth && len(f.window) < 4*maxPullsPerQueue && f.readyBytes+f.windowBytes+bytes <= share
}

// start puts a new pull at place i of the window.
func (f *fetcher) start(i int, from, span int64) bool {
	p := f.send(from, span, f.stride.ask(span), 0)
	if p == nil {
		return false
	}
	f.window = slices.Insert(f.window, i, p)
	f.windowBytes += p.bytes
	f.inFlight++
	return true
}

// send returns nil if the connection has failed.
func (f *fetcher) send(from, span, count int64, hold time.Duration) *pull {
	p := &pull{
		fetcher: f, round: f.round, asOf: f.indexedUpTo(), asked: count,
		from: from, to: from + span, bytes: int(span * f.stride.bytesPerOffset),
	}
	timeout := f.consumer.client.config.Timeout
	if hold > 0 {
		timeout += hold + holdSlack
	}
	request := remoting.Command{Code: remoting.PullMessage, Fields: appendPullFields(f.fields, f.consumer.group, f.filter, from, count, hold)}
	f.fields = request.Fields[:len(f.fields)]
	if err := f.conn.Start(&request, time.Now().Add(timeout), p); err != nil {
		f.fail(err)
		return nil
	}
	return p
}

func (f *fetcher) receive(p *pull, reply *remoting.Command) {
	switch reply.Code {
	case remoting.Success, remoting.PullNotFound, remoting.PullRetryImmediately, remoting.PullOffsetMoved:
	default:
		f.fail(f.consumer.client.refusal(reply, appendPullFields(nil, f.consumer.group, f.filter, p.from, p.asked, 0)))
		return
	}
	next, err := p.parse(reply)
	if err != nil {
		f.fail(err)
		return
	}
	if reply.Code == remoting.PullOffsetMoved {
		f.moved(p, reply.Remark)
		return
	}
	f.depth = min(f.depth+1, maxPullsPerQueue)
	f.end = max(f.end, p.held.Max)
	f.lastStart, f.lastEnd = p.held.Min, max(f.end, f.knownEnd)
	if f.endsByPull {
		f.noteEnd(p.held.Max, p.asOf)
	}
	f.largestReply = max(f.largestReply, len(reply.Body))
	if covered := next - p.from; covered > 0 {
		f.stride.weigh(covered, len(reply.Body))
		if next < p.held.Max {
			f.stride.learn(p.asked, covered)
		}
	}
	guess := p.bytes
	p.done, p.to, p.bytes, p.records, p.buffer = true, next, len(reply.Body), reply.Body, reply.Buffer
	p.received = time.Now()
	p.skim()
	if p == f.holding {
		f.holding, f.window = nil, slices.Insert(f.window, 0, p)
		f.windowBytes += p.bytes
	} else {
		f.inFlight--
		f.windowBytes += p.bytes - guess
	}
	f.advance()
}

// advance accepts the replies that are next in line.
func (f *fetcher) advance() {
	arrived := 0
	for _, p := range f.window {
		if !p.done || p.from > f.cursor {
			break
		}
		if !f.follows(p) {
			f.startCheck(p.held)
			break
		}
		f.windowBytes -= p.bytes
		f.accept(p)
		arrived++
	}
	f.window = slices.Delete(f.window, 0, arrived)
	f.pump()
}

// accept makes a reply that starts at or before the cursor ready for polling.
func (f *fetcher) accept(p *pull) {
	f.succeed()
	if p.to <= f.cursor {
		p.buffer.Release()
		f.offerNews()
		return
	}
	c := chunk{records: p.records, buffer: p.buffer, atMost: int(min(p.to-f.cursor, int64(p.bytes/smallestRecordBytes)))}
	f.cursor, f.lastReply = p.to, p.received
	if p.last.Offset > f.proof.Offset {
		f.proof = p.last
		if f.index != nil {
			f.index.noteAge(p.last.Stored, p.received)
		}
	}
	f.offer(c)
}

// offerNews makes an empty batch ready if there is a later confirmation or proof than the last one had.
func (f *fetcher) offerNews() {
	if f.drainedAt().After(f.drained) || f.proof != f.offered {
		f.offer(chunk{})
	}
}

// offer adds a chunk that ends at the cursor to those that are ready.
func (f *fetcher) offer(c chunk) {
	c.next, c.drained, c.proof = f.cursor, f.drainedAt(), f.proof
	f.offered = c.proof
	if c.drained.After(f.drained) {
		f.drained = c.drained
	}
	if last := len(f.ready) - 1; last >= 0 && len(c.records) == 0 {
		f.ready[last].next, f.ready[last].drained, f.ready[last].proof = c.next, c.drained, c.proof
		return
	}
	f.ready = append(f.ready, c)
	f.readyBytes += len(c.records)
	f.signal()
}

func (f *fetcher) signal() {
	signal(f.wake)
	signal(f.consumer.wake)
}

func signal(wake chan<- struct{}) {
	select {
	case wake <- struct{}{}:
	default:
	}
}
