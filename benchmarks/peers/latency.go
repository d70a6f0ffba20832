package main

import (
	"flag"
	"fmt"
	"slices"
	"strconv"
	"sync"
	"time"
)

var target = flag.String("to", "", "forward-bare and probe: the topic that messages are copied to")

const codeNothingNew = 19

// follow long-polls every queue of a topic for ever, each on its own goroutine.
func follow(c *conn, topic string, newHandler func(queue int) handler) {
	for queue := range *queues {
		go func() {
			var bodies [][]byte
			for k, handle, offset := newCall(), newHandler(queue), 0; ; offset += len(bodies) {
				c.start(k, codePull, nil, "consumerGroup", "peers", "topic", topic, "queueId", strconv.Itoa(queue),
					"queueOffset", strconv.Itoa(offset), "maxMsgNums", "32", "sysFlag", "6", "commitOffset", "0",
					"suspendTimeoutMillis", "15000", "subVersion", "0", "subscription", "*", "expressionType", "TAG")
				if err := k.wait(); k.number("code", 0) != codeNothingNew {
					must(err)
				}
				bodies = sliceBodies(bodies[:0], k.body, offset)
				if len(bodies) > 0 {
					handle(bodies)
				}
			}
		}()
	}
}

// forwardBare copies a topic to another, queue by queue, until it is stopped.
func forwardBare() {
	addr, _, err := route(*namesrv, *topic)
	must(err)
	c := dial(addr)
	follow(c, *topic, func(queue int) handler {
		k := newCall()
		var batch []byte
		return func(bodies [][]byte) {
			batch = batch[:0]
			for _, body := range bodies {
				batch = appendPlainEntry(batch, body)
			}
			sendBatch(c, k, *target, queue, batch)
		}
	})
	select {}
}

func appendPlainEntry(b, body []byte) []byte {
	b = append(be.AppendUint32(b, uint32(22+len(body))), make([]byte, 12)...)
	return append(append(be.AppendUint32(b, uint32(len(body))), body...), 0, 0)
}

// probe sends an order each millisecond to one topic, and times its way to the other from when it was due.
// The first untimed are left out, and the very first waits for the forwarder to start.
func probe() {
	const untimed = 2000
	addr, _, err := route(*namesrv, *topic)
	must(err)
	var (
		mu      sync.Mutex
		arrived = make([]time.Time, untimed+*count)
		news    = make(chan struct{}, len(arrived))
	)
	follow(dial(addr), *target, func(int) handler {
		return func(bodies [][]byte) {
			now := time.Now()
			mu.Lock()
			defer mu.Unlock()
			for _, body := range bodies {
				index := jsonInt(body, "ts") - int(makeOrder(0).TS)
				if !arrived[index].IsZero() {
					must(fmt.Errorf("order %d came twice", index))
				}
				arrived[index] = now
				news <- struct{}{}
			}
		}
	})
	c := dial(addr)
	send := func(i int) { sendBatch(c, newCall(), *topic, i%*queues, appendEntry(nil, i)) }
	send(0)
	<-news
	began := time.Now()
	due := func(i int) time.Time { return began.Add(time.Duration(i) * time.Millisecond) }
	for i := 1; i < len(arrived); i++ {
		sleepUntil(due(i))
		go send(i)
	}
	for range len(arrived) - 1 {
		<-news
	}
	var delays []float64
	for i := untimed; i < len(arrived); i++ {
		delays = append(delays, arrived[i].Sub(due(i)).Seconds()*1e3)
	}
	slices.Sort(delays)
	fmt.Printf("p50_ms=%.2f p99_ms=%.2f\n", delays[len(delays)/2], delays[len(delays)*99/100])
}
