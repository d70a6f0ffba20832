package pop

import (
	"testing"

	v2 "github.com/apache/rocketmq-clients/golang/v5/protocol/v2"

	"github.com/sluice/sluice/codec"
)

func TestOnlyAHandleThatAgreesWithItsMessageGivesAPlace(t *testing.T) {
	for handle, want := range map[string]codec.Metadata{
		"40 1700000000000 30000 2 0 broker-a 3 41 9000": {Broker: "broker-a", Queue: 3, Offset: 41},
		"40 1700000000000 30000 2 1 broker-a 3 41 9000": {},
		"40 1700000000000 30000 2 0 broker-a 4 41 9000": {},
		"40 1700000000000 30000 2 0 broker-a 3 42 9000": {},
		"opaque": {},
	} {
		got := metadataOf(&v2.Message{SystemProperties: &v2.SystemProperties{ReceiptHandle: &handle, QueueId: 3, QueueOffset: new(int64(41))}}, "t", 1)
		if got.Broker != want.Broker || got.Queue != want.Queue || got.Offset != want.Offset {
			t.Errorf("%s: got %+v", handle, got)
		}
	}
}

func TestPropertiesOfRocketMQsOwnAreNotTheUsers(t *testing.T) {
	got := metadataOf(&v2.Message{UserProperties: map[string]string{"__SHARDINGKEY": "g", "TRACE_CONTEXT": "t", "_SYS_MSG_PRIORITY_": "3", "shop": "tea"}}, "t", 1)
	if len(got.Properties) != 1 || got.Properties["shop"] != "tea" {
		t.Errorf("got %v, want only the shop", got.Properties)
	}
}
