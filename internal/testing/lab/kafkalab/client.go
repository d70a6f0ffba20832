package kafkalab

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/sluice/sluice/internal/backoff"
)

// CreateTopic makes a topic, and waits until its partitions answer.
func CreateTopic(ctx context.Context, client *kgo.Client, topic string, partitions int32, settings map[string]string) error {
	wanted := kmsg.CreateTopicsRequestTopic{Topic: topic, NumPartitions: partitions, ReplicationFactor: 1}
	for name, value := range settings {
		wanted.Configs = append(wanted.Configs, kmsg.CreateTopicsRequestTopicConfig{Name: name, Value: &value})
	}
	request := kmsg.NewPtrCreateTopicsRequest()
	request.Topics = append(request.Topics, wanted)
	response, err := request.RequestWith(ctx, client)
	if err == nil {
		err = kerr.ErrorForCode(response.Topics[0].ErrorCode)
	}
	if err == nil {
		_, err = ends(ctx, client, topic, partitions)
	}
	return err
}

// ends returns where each partition's log ends, open transactions included.
func ends(ctx context.Context, client *kgo.Client, topic string, partitions int32) (map[int32]int64, error) {
	wanted := kmsg.ListOffsetsRequestTopic{Topic: topic}
	for partition := range partitions {
		wanted.Partitions = append(wanted.Partitions, kmsg.ListOffsetsRequestTopicPartition{Partition: partition, CurrentLeaderEpoch: -1, Timestamp: -1})
	}
	for {
		request := kmsg.NewPtrListOffsetsRequest()
		request.Topics = append(request.Topics, wanted)
		response, err := request.RequestWith(ctx, client)
		offsets := map[int32]int64{}
		for _, found := range response.Topics {
			for _, partition := range found.Partitions {
				err = errors.Join(err, kerr.ErrorForCode(partition.ErrorCode))
				if partition.Offset > 0 {
					offsets[partition.Partition] = partition.Offset
				}
			}
		}
		if err == nil || backoff.Sleep(ctx, 20*time.Millisecond) != nil {
			return offsets, err
		}
	}
}

// Read visits the committed records of a topic, up to where it ends now. It waits for the transactions that are open.
func Read(ctx context.Context, topic string, partitions int32, visit func(*kgo.Record), options ...kgo.Opt) error {
	ctx, cancel := context.WithTimeout(ctx, 2*time.Minute)
	defer cancel()
	client, err := kgo.NewClient(append([]kgo.Opt{
		kgo.ConsumeTopics(topic), kgo.FetchIsolationLevel(kgo.ReadCommitted()), kgo.KeepControlRecords(),
		kgo.FetchMaxWait(50 * time.Millisecond), kgo.MetadataMinAge(50 * time.Millisecond), kgo.DisableFetchSessions(),
	}, options...)...)
	if err != nil {
		return err
	}
	defer client.Close()
	unread, err := ends(ctx, client, topic, partitions)
	for err == nil && len(unread) > 0 {
		client.PollFetches(ctx).EachRecord(func(record *kgo.Record) {
			if !record.Attrs.IsControl() {
				visit(record)
			}
			if record.Offset >= unread[record.Partition]-1 {
				delete(unread, record.Partition)
			}
		})
		err = ctx.Err()
	}
	if err != nil {
		return fmt.Errorf("reading the topic %s up to %v: %w", topic, unread, err)
	}
	return nil
}
