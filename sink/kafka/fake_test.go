//go:build !integration

package kafka_test

import "testing"

func startKafka(t *testing.T) string { return startFake(t).ListenAddrs()[0] }
