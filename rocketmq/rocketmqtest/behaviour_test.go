package rocketmqtest_test

import (
	"testing"

	"go.uber.org/goleak"

	"github.com/sluice/sluice/rocketmq/rocketmqtest"
)

// The behaviours are one suite for two implementations: the embedded broker here, and Apache RocketMQ under the build
// tag integration. They use nothing but the wire.

// A target is a name server and its one broker, "broker-a".
type target struct {
	nameServer, broker string
	// accessKey and secretKey may do anything. userKey and userSecret may not administer.
	accessKey, secretKey, userKey, userSecret string
	// v4 marks 4.9 and v53 marks 5.3, where a behaviour may state how they differ from 5.5.
	v4, v53 bool
}

type behaviour struct {
	name  string
	check func(*client)
}

// openBehaviours need a broker with SQL92 filters on and otherwise default settings.
var openBehaviours = []behaviour{
	{"routes", routes},
	{"bare integer keys", bareIntegerKeys},
	{"framing", framing},
	{"bad requests", badRequests},
	{"topic administration", topicAdministration},
	{"group administration", groupAdministration},
	{"single send", singleSend},
	{"batch send", batchSend},
	{"send limits", sendLimits},
	{"send creates a topic", sendCreatesTopic},
	{"pull caps", pullCaps},
	{"pull out of range", pullOutOfRange},
	{"pull refusals", pullRefusals},
	{"long poll", longPoll},
	{"tag filter", tagFilter},
	{"SQL filter", sqlFilter},
	{"registered filter", registeredFilter},
	{"queue offsets", queueOffsets},
	{"group offsets", groupOffsets},
	{"offset reset", offsetReset},
	{"membership", membership},
	{"locks", locks},
}

// lockedBehaviours need a broker with ACL on, and with SQL92 filters and all automatic creation off.
var lockedBehaviours = []behaviour{
	{"signatures", signatures},
	{"no admin right", noAdminRight},
	{"no automatic creation", noAutomaticCreation},
	{"SQL off", sqlOff},
}

func checkAll(t *testing.T, on target, behaviours []behaviour) {
	for _, b := range behaviours {
		t.Run(b.name, func(t *testing.T) {
			t.Parallel()
			b.check(connect(t, on))
		})
	}
}

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

func start(t *testing.T, config rocketmqtest.Config) (*rocketmqtest.Cluster, target) {
	t.Helper()
	cluster, err := rocketmqtest.Start(config)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { cluster.Close() })
	return cluster, target{nameServer: cluster.NameServers()[0], broker: cluster.Broker("broker-a").Addr()}
}

func TestBehaviour(t *testing.T) {
	t.Run("open", func(t *testing.T) {
		_, on := start(t, rocketmqtest.Config{})
		checkAll(t, on, openBehaviours)
	})
	t.Run("locked", func(t *testing.T) {
		_, on := start(t, rocketmqtest.Config{
			Users: map[string]string{"admin": "admin-secret", "user": "user-secret"}, Restricted: []string{"user"},
			ManualGroups: true, ManualTopics: true, NoSQL: true,
		})
		on.accessKey, on.secretKey, on.userKey, on.userSecret = "admin", "admin-secret", "user", "user-secret"
		checkAll(t, on, lockedBehaviours)
	})
}
