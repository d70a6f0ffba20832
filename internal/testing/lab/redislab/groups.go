package redislab

import (
	"context"
	"fmt"
	"strconv"
	"strings"
	"testing"

	goredis "github.com/redis/go-redis/v9"

	"github.com/sluice/sluice/internal/testing/lab/daemon"
	"github.com/sluice/sluice/internal/testing/testkit"
)

// Client returns a client with no password, which is closed when the test ends.
func (s *Server) Client() *goredis.Client {
	client := goredis.NewClient(&goredis.Options{Addr: s.Addr()})
	s.t.Cleanup(func() { client.Close() })
	return client
}

// StartReplica runs a replica of the server, and waits until it acknowledges writes.
func (s *Server) StartReplica(args ...string) *Server {
	s.t.Helper()
	replica := Start(s.t, append([]string{"--replicaof", host, strconv.Itoa(s.port)}, args...)...)
	master := s.Client()
	testkit.Await(s.t, "the replica follows", func() bool {
		// A message moves the replication offset and leaves no key behind.
		master.Publish(context.Background(), "redislab", "")
		_, state, online := strings.Cut(master.Info(context.Background(), "replication").Val(), fmt.Sprintf("port=%d,state=online,", replica.port))
		return online && !strings.HasPrefix(state, "offset=0,")
	})
	return replica
}

// A Sentinel is a master, its replica and one sentinel, which promotes the replica about a second
// after the master is lost.
type Sentinel struct {
	Master, Replica, Watcher *Server
}

// StartSentinel runs the three servers, and waits until the sentinel could fail over.
func StartSentinel(t testing.TB) *Sentinel {
	t.Helper()
	master := Start(t)
	replica := master.StartReplica()
	watcher := start(t, fmt.Sprintf("sentinel monitor lab %s %d 1\nsentinel down-after-milliseconds lab 1000\n"+
		"sentinel failover-timeout lab 3000\n", host, master.port), []string{"--sentinel"})
	client := goredis.NewSentinelClient(&goredis.Options{Addr: watcher.Addr()})
	defer client.Close()
	testkit.Await(t, "the sentinel finds the replica", func() bool {
		replicas := client.Replicas(context.Background(), "lab").Val()
		return len(replicas) == 1 && replicas[0]["master-link-status"] == "ok"
	})
	return &Sentinel{master, replica, watcher}
}

// URL returns the group's redis+sentinel:// URL.
func (s *Sentinel) URL() string { return "redis+sentinel://" + s.Watcher.Addr() + "?master_name=lab" }

// A Cluster is three masters that share the slots evenly, in order.
type Cluster struct {
	Nodes []*Server
}

// StartCluster runs the nodes with the given arguments, and waits until each sees all the slots.
func StartCluster(t testing.TB, args ...string) *Cluster {
	t.Helper()
	const nodes, slots = 3, 16384
	ctx, cluster := context.Background(), &Cluster{}
	var clients []*goredis.Client
	for i := range nodes {
		port, err := daemon.FreePorts(1)
		testkit.Must(t, err)
		bus := strconv.Itoa(port)
		node := Start(t, append([]string{"--cluster-enabled", "yes", "--cluster-port", bus}, args...)...)
		client := node.Client()
		testkit.Must(t, client.ClusterAddSlotsRange(ctx, i*slots/nodes, (i+1)*slots/nodes-1).Err())
		testkit.Must(t, client.Do(ctx, "cluster", "set-config-epoch", i+1).Err())
		for _, earlier := range clients {
			testkit.Must(t, earlier.Do(ctx, "cluster", "meet", host, node.port, bus).Err())
		}
		cluster.Nodes, clients = append(cluster.Nodes, node), append(clients, client)
	}
	for _, client := range clients {
		testkit.Await(t, "the cluster has formed", func() bool { return strings.Contains(client.ClusterInfo(ctx).Val(), "cluster_state:ok") })
	}
	return cluster
}

// URL returns the cluster's redis+cluster:// URL.
func (c *Cluster) URL() string {
	return fmt.Sprintf("redis+cluster://%s?addr=%s&addr=%s", c.Nodes[0].Addr(), c.Nodes[1].Addr(), c.Nodes[2].Addr())
}
