//go:build integration

package rocketmqtest_test

import (
	"cmp"
	"os"
	"strings"
	"testing"

	"github.com/sluice/sluice/internal/testing/lab"
)

func apache(t *testing.T, options lab.Options) target {
	c := lab.StartFor(t, options)
	return target{
		nameServer: c.NameServer, broker: c.Broker("broker-a").Addr,
		v4: options.Version == lab.V4, v53: strings.HasPrefix(options.Version, "5.3."),
		accessKey: c.Admin.AccessKey, secretKey: c.Admin.SecretKey, userKey: c.User.AccessKey, userSecret: c.User.SecretKey,
	}
}

func TestBehaviourOfApache(t *testing.T) {
	for _, version := range []string{cmp.Or(os.Getenv("LAB_VERSION"), lab.V5), lab.V4} {
		t.Run(version+" open", func(t *testing.T) {
			checkAll(t, apache(t, lab.Options{Version: version}), openBehaviours)
		})
		t.Run(version+" locked", func(t *testing.T) {
			settings := []string{"autoCreateTopicEnable=false", "autoCreateSubscriptionGroup=false", "enablePropertyFilter=false"}
			checkAll(t, apache(t, lab.Options{Version: version, ACL: true, Settings: settings}), lockedBehaviours)
		})
	}
}
