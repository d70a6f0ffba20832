package grpc

import (
	"github.com/sluice/sluice/internal/cli/devproxy"
	"github.com/sluice/sluice/rocketmq/rocketmqtest"
	"github.com/sluice/sluice/rocketmq/rocketmqtest/proxytest"
)

func init() {
	devproxy.Start = func(cluster *rocketmqtest.Cluster, port uint16) (string, func() error, error) {
		proxy, err := proxytest.Start(cluster, proxytest.Config{Port: port})
		if err != nil {
			return "", nil, err
		}
		return proxy.Endpoint(), proxy.Close, nil
	}
}
