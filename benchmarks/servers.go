package main

import (
	"context"
	"errors"
	"fmt"
	"log"
	"net"
	"os"
	"os/exec"
	"strconv"

	"github.com/redis/go-redis/v9"

	"github.com/sluice/sluice/internal/backoff"
	"github.com/sluice/sluice/internal/testing/lab"
)

// The port is free, since the lab runs only in a network namespace of its own.
const (
	redisPort = "6379"
	redisURL  = "redis://127.0.0.1:" + redisPort
)

// The zero value is no servers.
type servers struct {
	nameServer, proxy string
	cluster           *lab.Cluster
	process           *exec.Cmd
	redis             *redis.Client
	// orders is how many the topic holds.
	orders int
}

// startServers runs a broker with its default settings, and a Redis that syncs every write. Then it fills the topic.
func startServers(ctx context.Context, proxy lab.Proxy, orders int) (*servers, error) {
	cluster, err := lab.Start(ctx, lab.Options{Stock: true, Proxy: proxy})
	if err != nil {
		return nil, err
	}
	s := &servers{nameServer: cluster.NameServer, proxy: cluster.ProxyGRPC, cluster: cluster, orders: orders, redis: redis.NewClient(&redis.Options{Addr: "127.0.0.1:" + redisPort})}
	s.process = exec.Command("redis-server", "--bind", "127.0.0.1", "--port", redisPort, "--dir", cluster.Dir(),
		"--appendonly", "yes", "--appendfsync", "always", "--save", "")
	s.process.Stderr = os.Stderr
	if err := s.process.Start(); err != nil {
		return nil, errors.Join(err, cluster.Close())
	}
	err = backoff.Briefly(ctx, func(error) bool { return false }, func(ctx context.Context) error { return s.redis.Ping(ctx).Err() })
	if err == nil {
		log.Printf("filling the topic with %d orders", orders)
		_, err = program{"peers", "load", "-queues", strconv.Itoa(queues)}.run(ctx, s)
	}
	if err == nil && orders > 0 {
		_, err = drainBare.run(ctx, s) // or the first program would meet a broker that has compiled nothing
	}
	if err != nil {
		s.close()
		return nil, err
	}
	return s, nil
}

// configure changes a setting of the running broker.
func (s *servers) configure(ctx context.Context, key string, value int) error {
	if output, err := s.cluster.MQAdmin(ctx, "updateBrokerConfig", "-c", lab.ClusterName, "-k", key, "-v", strconv.Itoa(value)); err != nil {
		return fmt.Errorf("setting %s: %w\n%s", key, err, output)
	}
	return nil
}

func awaitListener(ctx context.Context, address string) error {
	return backoff.Briefly(ctx, func(error) bool { return false }, func(ctx context.Context) error {
		conn, err := new(net.Dialer).DialContext(ctx, "tcp", address)
		if err != nil {
			return err
		}
		return conn.Close()
	})
}

func (s *servers) close() {
	_ = s.redis.Close()
	_ = s.process.Process.Kill()
	_ = s.process.Wait()
	_ = s.cluster.Close()
}

// redisTraffic counts the bytes that Redis has received and sent.
func (s *servers) redisTraffic(ctx context.Context) (float64, error) {
	if s.redis == nil {
		return 0, nil
	}
	info := s.redis.InfoMap(ctx, "stats")
	in, inErr := strconv.ParseFloat(info.Item("Stats", "total_net_input_bytes"), 64)
	out, outErr := strconv.ParseFloat(info.Item("Stats", "total_net_output_bytes"), 64)
	return in + out, errors.Join(info.Err(), inErr, outErr)
}
