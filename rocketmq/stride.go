package rocketmq

const (
	// What a broker with default settings returns to one pull.
	usualReplyMessages = 32
	usualReplyBytes    = 256 << 10
	// With a filter, a broker looks at this many messages, or as many as were asked for.
	usualScanMessages = 800

	maxPullMessages = 1024
	maxPullBytes    = 512 << 10
	pullsPerTrial   = 16
)

// A stride learns how many offsets one reply covers, so that the next pull can
// start before that reply has come. The broker's caps, the size of the messages
// and the filter all play a part, and all can change. A wrong guess costs a
// further pull or an overlap, never a message.
type stride struct {
	filtered       bool
	offsets        int64
	bytesPerOffset int64
	pulls          int
}

func newStride(filtered bool) stride {
	return stride{filtered: filtered, offsets: usualReplyMessages, bytesPerOffset: usualReplyBytes / usualReplyMessages}
}

// largest is the most messages that any pull asks for.
func (s *stride) largest() int64 {
	return min(max(maxPullBytes/s.bytesPerOffset, 1), maxPullMessages)
}

// ask returns how many messages to request for a span of offsets. Now and then
// it tries for more, to see whether the broker would give them.
func (s *stride) ask(span int64) int64 {
	if span < s.offsets {
		return span
	}
	s.pulls++
	if s.pulls%pullsPerTrial == 0 {
		return max(s.largest(), span)
	}
	return span
}

// weigh notes the size of a reply. It follows growth at once, to keep the prefetch within its bound.
func (s *stride) weigh(covered int64, bytes int) {
	seen := int64(bytes)/covered + 1
	if s.pulls > 1 && seen < s.bytesPerOffset {
		seen = (seen + s.bytesPerOffset) / 2
	}
	s.bytesPerOffset = seen
}

// learn notes a reply that stopped before the end of the queue.
func (s *stride) learn(asked, covered int64) {
	switch {
	case asked < s.offsets && covered >= asked:
		return // The pull only filled a gap.
	case !s.filtered || covered == asked || covered >= usualScanMessages:
		s.offsets = covered
	default:
		// Chance decides how far a reply reaches, and an overlap is cheaper than a gap.
		s.offsets = (s.offsets + covered*4/5) / 2
	}
	s.offsets = min(max(s.offsets, 1), s.largest())
}
