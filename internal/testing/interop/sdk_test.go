// The SDK races with itself over its settings, so these tests cannot run under the race detector.

//go:build integration && !race

package interop

import (
	"bytes"
	"compress/gzip"
	"errors"
	"maps"
	"os"
	"sync"
	"testing"
	"time"

	sdk "github.com/apache/rocketmq-clients/golang/v5"
	protocol "github.com/apache/rocketmq-clients/golang/v5/protocol/v2"
	"go.uber.org/zap"
	"google.golang.org/grpc"
	"google.golang.org/grpc/credentials/insecure"
	"google.golang.org/grpc/metadata"
	"google.golang.org/protobuf/types/known/timestamppb"

	"github.com/sluice/sluice/internal/mq/stored"
	"github.com/sluice/sluice/rocketmq"
)

// quietSDK turns off TLS and both of the SDK's log files, which it allows only for the whole process.
var quietSDK = sync.OnceValue(func() error {
	err := errors.Join(os.Setenv(sdk.CLIENT_LOG_LEVEL, "error"), os.Setenv(sdk.ENABLE_CONSOLE_APPENDER, "true"))
	sdk.ResetLogger()
	sdk.EnableSsl = false
	newClient := sdk.NewRpcClient
	sdk.NewRpcClient = func(target string, options ...sdk.RpcClientOption) (sdk.RpcClient, error) {
		return newClient(target, append(options, sdk.WithRpcClientConnOption(sdk.WithZapLogger(zap.NewNop())))...)
	}
	return err
})

func (r *rig) sdkConfig() *sdk.Config {
	r.must(quietSDK())
	return &sdk.Config{Endpoint: r.cluster.ProxyGRPC, ConsumerGroup: r.group}
}

// sdkSend returns the messages with their ids.
func (r *rig) sdkSend(messages []message) (sent []message) {
	r.Helper()
	producer, err := sdk.NewProducer(r.sdkConfig(), sdk.WithTopics(r.queue.Topic))
	r.must(err)
	producer.SetRequestTimeout(patience)
	r.must(producer.Start())
	defer func() { r.must(producer.GracefulStop()) }()
	for _, m := range messages {
		out := &sdk.Message{Topic: r.queue.Topic, Body: m.Body}
		out.SetKeys(m.Keys...)
		if m.Tag != "" {
			out.SetTag(m.Tag)
		}
		if m.Group != "" {
			out.SetMessageGroup(m.Group)
		}
		for name, value := range m.Properties {
			out.AddProperty(name, value)
		}
		receipts, err := producer.Send(r.ctx, out)
		r.must(err)
		m.ID = receipts[0].MessageID
		sent = append(sent, m)
	}
	return sent
}

func (r *rig) sdkReceive(count int) (messages []message) {
	r.Helper()
	r.must(r.client.SetGroupOffset(r.ctx, r.group, r.queue, 0))
	consumer, err := sdk.NewSimpleConsumer(r.sdkConfig(), sdk.WithSimpleAwaitDuration(10*time.Second),
		sdk.WithSimpleSubscriptionExpressions(map[string]*sdk.FilterExpression{r.queue.Topic: sdk.SUB_ALL}))
	r.must(err)
	r.must(consumer.Start())
	defer func() { r.must(consumer.GracefulStop()) }()
	for len(messages) < count {
		views, err := consumer.Receive(r.ctx, 32, patience)
		r.must(err)
		for _, v := range views {
			messages = append(messages, tidy(message{
				ID: v.GetMessageId(), Body: v.GetBody(), Tag: text(v.GetTag()), Keys: v.GetKeys(), Group: text(v.GetMessageGroup()), Properties: v.GetProperties(),
			}))
			r.must(consumer.Ack(r.ctx, v))
		}
	}
	return messages
}

func text(s *string) string {
	if s == nil {
		return ""
	}
	return *s
}

// onBothTopicTypes gives the messages for a FIFO topic a message group, which the proxy demands there and refuses elsewhere.
func onBothTopicTypes(t *testing.T, test func(*rig, []message)) {
	t.Run("normal", func(t *testing.T) { test(newRig(t, v5Lab), samples()) })
	t.Run("FIFO", func(t *testing.T) {
		r, messages := newRig(t, v5Lab), samples()
		r.queue.Topic += "-fifo"
		_, err := r.cluster.MQAdmin(r.ctx, "updateTopic", "-c", "lab", "-t", r.queue.Topic, "-r", "1", "-w", "1", "-a", "+message.type=FIFO")
		r.must(err)
		r.must(r.client.CreateTopic(r.ctx, r.queue.Topic, 1)) // It keeps the type, and waits for the route.
		for i := range messages {
			messages[i].Group = "商店-7"
		}
		test(r, messages)
	})
}

func TestWeReadTheSDK(t *testing.T) {
	onBothTopicTypes(t, func(r *rig, messages []message) {
		sent := r.sdkSend(messages)
		r.same(r.consume(rocketmq.Filter{}, len(sent)), sent)
	})
}

func TestTheSDKReadsUs(t *testing.T) {
	onBothTopicTypes(t, func(r *rig, messages []message) {
		// The proxy repeats a message group among the properties. One message from the SDK shows that ours are no exception.
		sent := append(r.produce(messages), r.sdkSend(messages[:1])...)
		for i, m := range sent {
			if m.Group != "" {
				sent[i].Properties = map[string]string{stored.PropertyGroup: m.Group}
				maps.Copy(sent[i].Properties, m.Properties)
			}
		}
		r.same(r.sdkReceive(len(sent)), sent)
	})
}

// The Go SDK never compresses, so this calls the proxy as the SDKs of other languages do.
func TestWeReadGzipFromTheProxy(t *testing.T) {
	r := newRig(t, v5Lab)
	want := message{ID: "gzipped", Body: bytes.Repeat([]byte("订单 "), 5000)}
	var body bytes.Buffer
	w := gzip.NewWriter(&body)
	_, err := w.Write(want.Body)
	r.must(errors.Join(err, w.Close()))

	conn, err := grpc.NewClient("passthrough:///"+r.cluster.ProxyGRPC, grpc.WithTransportCredentials(insecure.NewCredentials()))
	r.must(err)
	defer conn.Close()
	ctx := metadata.AppendToOutgoingContext(r.ctx, "x-mq-client-id", "interop", "x-mq-language", "GOLANG")
	reply, err := protocol.NewMessagingServiceClient(conn).SendMessage(ctx, &protocol.SendMessageRequest{Messages: []*protocol.Message{{
		Topic: &protocol.Resource{Name: r.queue.Topic}, Body: body.Bytes(),
		SystemProperties: &protocol.SystemProperties{
			MessageId: want.ID, BodyEncoding: protocol.Encoding_GZIP, MessageType: protocol.MessageType_NORMAL, BornTimestamp: timestamppb.Now(),
		},
	}}})
	r.must(err)
	if reply.GetStatus().GetCode() != protocol.Code_OK {
		t.Fatal(reply.GetStatus())
	}
	r.same(r.consume(rocketmq.Filter{}, 1), []message{want})
	if record := r.storedRecord(0); record.SysFlag&stored.FlagCompressed == 0 || !bytes.Equal(record.Body, body.Bytes()) {
		t.Errorf("the proxy stored %d bytes with the flags %#x, so gzip was not tested", len(record.Body), record.SysFlag)
	}
}
