// Package devproxy lets `sluice dev` run a proxy in a binary that links gRPC, and in no other.
package devproxy

import "github.com/sluice/sluice/rocketmq/rocketmqtest"

// Start is nil unless the gRPC connector is linked. Port 0 takes a free one.
var Start func(cluster *rocketmqtest.Cluster, port uint16) (endpoint string, stop func() error, _ error)
