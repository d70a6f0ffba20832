//go:build integration

package main

import (
	"testing"

	"github.com/sluice/sluice/internal/testing/lab"
	"github.com/sluice/sluice/internal/testing/lab/redislab"
	"github.com/sluice/sluice/internal/testing/testkit"
)

func TestAJobThatAReleaseLeftKilledGoesOnWithRealServers(t *testing.T) {
	t.Parallel()
	cluster := lab.StartFor(t, lab.Options{}) // of its own, since the topics' names are fixed
	client := cluster.Client(t)
	goOnFromEachKill(t, func(t *testing.T, topics map[string]int) (string, string) {
		for topic, queues := range topics {
			testkit.Must(t, client.DeleteTopic(t.Context(), topic))
			testkit.Must(t, cluster.CreateTopic(t.Context(), topic, queues))
		}
		return cluster.NameServer, redislab.Start(t).URL()
	})
}
