package rocketmq

import (
	"time"

	"github.com/sluice/sluice/internal/remoting"
)

// askForEnd keeps the lag true while the prefetch is full, when no pull brings news of the queue's end.
func (f *fetcher) askForEnd() {
	if !f.canPull() || f.inFlight > 0 || f.holding != nil || f.askingForEnd {
		return
	}
	client := f.consumer.client
	request := remoting.Command{Code: remoting.GetMaxOffset, Fields: client.queueFields(f.queue)}
	f.askingForEnd = f.conn.Start(&request, time.Now().Add(client.config.Timeout), endQuestion{f, f.round}) == nil
}

type endQuestion struct {
	fetcher *fetcher
	round   uint64
}

// Receive implements [remoting.Receiver]. A failure is no outage, since reading does not depend on the answer.
func (q endQuestion) Receive(reply *remoting.Command, err error) {
	f := q.fetcher
	f.consumer.mu.Lock()
	defer f.consumer.mu.Unlock()
	if f.askingForEnd = false; err != nil {
		return
	}
	defer reply.Buffer.Release()
	if end, err := reply.Fields.Int("offset"); err == nil && reply.Code == remoting.Success && q.round == f.round {
		f.lastEnd = max(f.lastEnd, end)
	}
}
