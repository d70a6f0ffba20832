package main

import (
	"fmt"
	"strconv"
	"sync"
	"time"
)

// createTopic returns the broker's address once the name server knows the topic.
func createTopic(topic string, queues int) string {
	addr, _, err := route(*namesrv, "TBW102")
	must(err)
	fields := []string{"topic", topic, "defaultTopic", "TBW102", "perm", "6", "topicFilterType", "SINGLE_TAG", "order", "false",
		"readQueueNums", strconv.Itoa(queues), "writeQueueNums", strconv.Itoa(queues)}
	c := dial(addr)
	defer c.Close()
	_, err = c.invoke(codeCreateTopic, nil, fields...)
	must(err)
	for range 100 {
		if _, _, err = route(*namesrv, topic); err == nil {
			break
		}
		time.Sleep(100 * time.Millisecond)
	}
	must(err)
	return addr
}

func maxOffset(c *conn, topic string, queue int) int {
	k, err := c.invoke(codeMaxOffset, nil, "topic", topic, "queueId", strconv.Itoa(queue))
	must(err)
	offset, err := strconv.Atoi(k.decodeHeader().ExtFields["offset"])
	must(err)
	return offset
}

// load fills a new topic and returns when all of it can be pulled.
func load() {
	c := dial(createTopic(*topic, *queues))
	stored := func() (sum int) {
		for q := range *queues {
			sum += maxOffset(c, *topic, q)
		}
		return sum
	}
	if stored() != 0 {
		must(fmt.Errorf("topic %s already has messages", *topic))
	}
	sendOrders(c, func(int) {})
	for stored() < *count { // the broker indexes behind its log
		time.Sleep(50 * time.Millisecond)
	}
	fmt.Println(expected(*count))
}

func sendBare() {
	c := dial(createTopic(*topic, *queues))
	m := newMeter()
	sendOrders(c, m.add)
	m.report()
}

// sendOrders keeps one batch in flight per queue, which preserves order.
func sendOrders(c *conn, sent func(int)) {
	var wg sync.WaitGroup
	for q := range *queues {
		wg.Go(func() {
			k := newCall()
			var batch []byte
			for first := q * runSize; first < *count; first += *queues * runSize {
				end := min(first+runSize, *count)
				batch = batch[:0]
				for i := first; i < end; i++ {
					batch = appendEntry(batch, i)
				}
				sendBatch(c, k, *topic, q, batch)
				sent(end - first)
			}
		})
	}
	wg.Wait()
}

func sendBatch(c *conn, k *call, topic string, q int, batch []byte) {
	for attempt := 1; ; attempt++ {
		c.start(k, codeSendBatch, batch, "a", "peers", "b", topic, "c", "TBW102", "d", "8", "e", strconv.Itoa(q),
			"f", "0", "g", strconv.FormatInt(time.Now().UnixMilli(), 10), "h", "0", "i", "WAIT\x01true\x02", "m", "true")
		err := k.wait()
		if k.number("code", 0) != 2 || attempt == 20 { // 2: busy, and nothing was stored
			must(err)
			break
		}
		time.Sleep(100 * time.Millisecond)
	}
}

func appendEntry(b []byte, i int) []byte {
	o := makeOrder(i)
	start := len(b)
	b = o.appendJSON(append(b, make([]byte, 20)...))
	be.PutUint32(b[start+16:], uint32(len(b)-start-20))
	properties := len(b)
	b = append(b, "\x00\x00UNIQ_KEY\x01AAAAAAAAAAAAAAAAAAAA"...) // 32 hex digits, as long as a Java client's
	b = append(append(b, o.ID[len("order-"):]...), "\x02TAGS\x01"...)
	b = append(append(b, o.Status...), 2)
	be.PutUint16(b[properties:], uint16(len(b)-properties-2))
	be.PutUint32(b[start:], uint32(len(b)-start))
	return b
}
