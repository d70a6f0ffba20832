package model

import (
	"fmt"
	"time"

	"github.com/sluice/sluice/pipelines"
)

// An input is a bounded topic.
type input struct {
	*stream
	queues   [][]record
	maxDelay time.Duration
}

// future is the time of a record that is dated half an hour after it is stored, at the start of a bubble.
var future = time.Date(2000, 1, 1, 0, 30, 0, 0, time.UTC).UnixMilli()

// randomQueues is skewed in keys, length and pace, and has ties, disorder, late records, times from the future and empty queues.
func (p *plan) randomQueues(name string, maxDelay int64) [][]record {
	queues, keys := make([][]record, pick(p.dice, 1, 1, 2, 3, 5)), pick(p.dice, 1, 3, 8, 40)
	withinDelay := p.oneIn(3)
	for q := range queues {
		if len(queues) > 1 && p.oneIn(5) {
			p.covers("empty queue", 1)
			continue
		}
		length, step := pick(p.dice, 20, 100, 200)/len(queues)+p.IntN(20), pick(p.dice, int64(2), 5, 12)
		at := -p.Int64N(int64(length) * step / 2)
		for offset := range length {
			at += p.Int64N(step)
			if p.oneIn(60) {
				at += p.Int64N(300)
			}
			behind := pick(p.dice, 0, 0, 0, p.Int64N(maxDelay+1), p.Int64N(maxDelay+1), maxDelay, maxDelay+1, p.length())
			switch {
			case p.oneIn(100):
				behind = at - future - p.length()
				p.covers("time from the future", 1)
			case withinDelay:
				behind = min(behind, maxDelay)
			}
			queues[q] = append(queues[q], record{Key: p.IntN(1 + p.IntN(keys)), N: p.IntN(41) - 20, Note: place{name, q, offset}.label(), At: at - behind})
		}
	}
	return queues
}

func (p place) label() string {
	return fmt.Sprintf("%s, queue %d, offset %d", p.source, p.queue, p.offset)
}

func (p *plan) addInput(name string, queues [][]record, maxDelay time.Duration) *stream {
	var (
		items   []item
		lengths []int
	)
	for q, queue := range queues {
		watermark := int64(noWatermark)
		for offset, r := range queue {
			items = append(items, item{record: r, time: r.At, watermark: watermark, place: place{name, q, offset}})
			if r.At < future && maxDelay != pipelines.AnyDelay {
				watermark = max(watermark, r.At-maxDelay.Milliseconds())
			}
		}
		lengths = append(lengths, len(queue))
	}
	s := p.addStream(name, items, unordered)
	if len(queues) == 1 {
		s.order = whollyOrdered
	}
	p.inputs = append(p.inputs, input{s, queues, maxDelay})
	p.describe(name, "queues of", lengths, "with a delay of", maxDelay)
	return s
}

func ms(n int64) time.Duration { return time.Duration(n) * time.Millisecond }
