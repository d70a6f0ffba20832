package rocketmq_test

import (
	"bytes"
	"compress/zlib"
	"errors"
	"fmt"
	"slices"
	"testing"

	"github.com/sluice/sluice/internal/testing/testkit"
	"github.com/sluice/sluice/rocketmq"
	"github.com/sluice/sluice/rocketmq/rocketmqtest"
)

func largeBody() (body []byte) {
	for i := 0; len(body) < 64<<10; i++ {
		body = fmt.Appendf(body, "line %d\n", i*i)
	}
	return body
}

func TestCompression(t *testing.T) {
	t.Parallel()
	w := plainWorld(t, 1)
	body := largeBody()
	for _, codec := range []rocketmqtest.Compression{rocketmqtest.Zlib, rocketmqtest.LZ4, rocketmqtest.Zstd, rocketmqtest.Gzip} {
		m := rocketmqtest.Message{Body: body, Compression: codec}
		w.broker.Append(topic, 0, m, m)
	}
	messages := readTo(t, w.consumeAll(), queue0, 8)
	equal(t, "messages", len(messages), 8)
	for _, m := range messages {
		equal(t, fmt.Sprint("body ", m.Offset, " matches"), bytes.Equal(m.Body, body), true)
	}
}

func zlibOf(t *testing.T, body []byte) []byte {
	var compressed bytes.Buffer
	writer := zlib.NewWriter(&compressed)
	_, err := writer.Write(body)
	testkit.Must(t, errors.Join(err, writer.Close()))
	return compressed.Bytes()
}

func TestBadMessageStopsItsQueueAfterTheGoodOnes(t *testing.T) {
	t.Parallel()
	whole := zlibOf(t, largeBody())
	for reason, bad := range map[string]rocketmqtest.Message{
		"CRC":                    {Body: []byte("x"), Damage: rocketmqtest.BadChecksum},
		"runs past its end":      {Body: []byte("x"), Damage: rocketmqtest.BadLength},
		"unexpected EOF":         {Body: whole[:len(whole)/2], Compression: rocketmqtest.Zlib, Raw: true},
		"expands past the limit": {Body: make([]byte, 1<<20), Compression: rocketmqtest.Zstd},
		"the limit is 100000":    {Body: make([]byte, 100_001)},
	} {
		t.Run(reason, func(t *testing.T) {
			w := plainWorld(t, 1)
			w.broker.Append(topic, 0, slices.Concat(numbered(0, 70), []rocketmqtest.Message{bad}, numbered(71, 70))...)
			config := pullConfig(rocketmq.Filter{})
			config.MaxBodyBytes = 100_000
			consumer := consume(t, w.client, config)
			for _, before := range []int{70, 0} {
				messages, err := readToError(t, consumer, queue0)
				equal(t, "messages before the error", len(messages), before)
				wantError(t, err, nil, "topic orders", "queue 0", "offset 70", reason)
				failure, _ := errors.AsType[*rocketmq.MessageError](err)
				equal(t, "offset", failure.Offset, 70)
			}
			testkit.Must(t, consumer.Seek(w.ctx, queue0, rocketmq.AtOffset(71)))
			wantNumbered(t, consumer, queue0, 71, 141)
		})
	}
}

func TestHighlyCompressedReplyIsSplit(t *testing.T) {
	t.Parallel()
	w := plainWorld(t, 1)
	m := rocketmqtest.Message{Body: zlibOf(t, make([]byte, 3<<20)), Compression: rocketmqtest.Zlib, Raw: true}
	w.broker.Append(topic, 0, slices.Repeat([]rocketmqtest.Message{m}, 7)...)
	consumer := w.consumeAll()
	for _, want := range []string{"3 3 false", "3 6 false", "1 7 true"} {
		batch, err := consumer.Poll(w.ctx)
		testkit.Must(t, err)
		equal(t, "messages, next and drained", fmt.Sprint(len(batch.Messages), batch.Next, !batch.Drained.IsZero()), want)
		batch.Release()
	}
}

func TestTagHash(t *testing.T) {
	t.Parallel()
	w := plainWorld(t, 1)
	w.broker.Append(topic, 0, slices.Repeat([]rocketmqtest.Message{{Body: []byte("x"), Tag: "BB"}}, 100)...)
	consumer := consume(t, w.client, pullConfig(rocketmq.Filter{Tags: "Aa || other"}))
	equal(t, "messages", len(readTo(t, consumer, queue0, 100)), 0)
	w.broker.Append(topic, 0, rocketmqtest.Message{Body: []byte("x"), Tag: "BB"}, rocketmqtest.Message{Body: []byte("x"), Tag: "Aa"})
	batch, err := consumer.Poll(w.ctx)
	testkit.Must(t, err)
	equal(t, "first offset", batch.Messages[0].Offset, 101)
}

func TestBadFilters(t *testing.T) {
	t.Parallel()
	w := newWorld(t, 1, rocketmqtest.Config{NoSQL: true}, rocketmq.Config{})
	for filter, phrase := range map[rocketmq.Filter]string{
		{Tags: " || "}:            "names no tag",
		{SQL: "cents >"}:          "does not parse",
		{SQL: "a = 1 ALSO b = 2"}: "ALSO b = 2",
		{Tags: "a", SQL: "b = 1"}: "both",
		{SQL: "cents > 1"}:        "enablePropertyFilter=true",
	} {
		_, err := w.client.NewPullConsumer(w.ctx, pullConfig(filter))
		wantError(t, err, rocketmq.ErrBadFilter, phrase)
	}
}
