package main

import (
	"context"
	"crypto/rand"
	"flag"
	"os"
	"strings"
	"time"

	sdk "github.com/apache/rocketmq-clients/golang/v5"
	"go.uber.org/zap"
)

var (
	proxy   = flag.String("proxy", "", "the proxy's gRPC address")
	workers = flag.Int("workers", 64, "messages that the SDK works on at once")
)

// newSDKGroup makes a group that has read nothing, and turns off the SDK's TLS and its log line for each call.
func newSDKGroup() (*sdk.Config, map[string]*sdk.FilterExpression) {
	must(os.Setenv(sdk.ENABLE_CONSOLE_APPENDER, "true"))
	must(os.Setenv(sdk.CLIENT_LOG_LEVEL, "error"))
	sdk.ResetLogger()
	sdk.EnableSsl = false
	noisy := sdk.NewRpcClient
	sdk.NewRpcClient = func(target string, options ...sdk.RpcClientOption) (sdk.RpcClient, error) {
		return noisy(target, append(options, sdk.WithRpcClientConnOption(sdk.WithZapLogger(zap.NewNop())))...)
	}
	config := &sdk.Config{Endpoint: *proxy, ConsumerGroup: "sdk-" + rand.Text()}
	broker, _, err := route(*namesrv, *topic)
	must(err)
	_, err = dial(broker).invoke(codeCreateGroup, []byte(`{"groupName":"`+config.ConsumerGroup+`"}`))
	must(err)
	return config, map[string]*sdk.FilterExpression{*topic: sdk.SUB_ALL}
}

// drainSimple has four receives in flight, and counts a message when it is acknowledged.
func drainSimple() {
	config, topics := newSDKGroup()
	consumer, err := sdk.NewSimpleConsumer(config, sdk.WithSimpleSubscriptionExpressions(topics), sdk.WithSimpleAwaitDuration(5*time.Second))
	must(err)
	must(consumer.Start())
	m, inHand := newMeter(), make(chan *sdk.MessageView, 256)
	receive := func() {
		for {
			batch, err := consumer.Receive(context.Background(), 32, 5*time.Minute)
			if err == nil || !strings.Contains(err.Error(), "MESSAGE_NOT_FOUND") {
				must(err)
			}
			for _, message := range batch {
				inHand <- message
			}
		}
	}
	acknowledge := func() {
		for message := range inHand {
			touch(message.GetBody())
			must(consumer.Ack(context.Background(), message))
			m.add(1)
		}
	}
	for range 4 {
		go receive()
	}
	for range *workers {
		go acknowledge()
	}
	m.report()
}

// drainPush counts a message in its listener, before it is acknowledged.
func drainPush() {
	config, topics := newSDKGroup()
	m := newMeter()
	listener := &sdk.FuncMessageListener{Consume: func(message *sdk.MessageView) sdk.ConsumerResult {
		touch(message.GetBody())
		m.add(1)
		return sdk.SUCCESS
	}}
	consumer, err := sdk.NewPushConsumer(config, sdk.WithPushSubscriptionExpressions(topics),
		sdk.WithPushMessageListener(listener), sdk.WithPushConsumptionThreadCount(int32(*workers)))
	must(err)
	must(consumer.Start())
	m.report()
}
