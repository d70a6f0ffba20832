//go:build integration

package cli

import (
	"errors"
	"regexp"
	"strings"
	"testing"

	"github.com/sluice/sluice/internal/observe/findings"
	"github.com/sluice/sluice/internal/testing/lab"
	"github.com/sluice/sluice/internal/testing/lab/redislab"
	"github.com/sluice/sluice/internal/testing/testkit"
	"github.com/sluice/sluice/rocketmq"
)

// follow runs the mqadmin commands that a finding gives, as they are printed.
func follow(t *testing.T, cluster *lab.Cluster, f findings.Finding) {
	t.Helper()
	blanks := strings.NewReplacer("NAME_SERVER", cluster.NameServer, "CLUSTER", lab.ClusterName)
	commands := regexp.MustCompile("`mqadmin ([^`]+)`").FindAllStringSubmatch(f.Mend, -1)
	if len(commands) == 0 {
		t.Fatalf("there is no command in %q", f.Mend)
	}
	for _, command := range commands {
		_, err := cluster.MQAdmin(t.Context(), strings.Fields(blanks.Replace(command[1]))...)
		testkit.Must(t, err)
	}
}

func clientAs(t *testing.T, cluster *lab.Cluster, login lab.Login) *rocketmq.Client {
	client := testkit.Open(t, rocketmq.NewClient, rocketmq.Config{NameServers: []string{cluster.NameServer}, Credentials: login})
	return client
}

func simpleJob(t *testing.T, cluster *lab.Cluster, topic, group string) string {
	return writeFile(t, "simple.yaml", "name: simple\nsink: {stdout: {}}\n"+
		"source: {simple: {endpoint: '"+cluster.ProxyGRPC+"', nameservers: '${NAMESRV}', topic: "+topic+", group: "+group+"}}\n")
}

const intoTopic = `rocketmq: {nameservers: "${NAMESRV}", topic: counted}`

// checkDoctorOnAnyRelease needs a cluster with ACL and the topics orders and counted.
func checkDoctorOnAnyRelease(t *testing.T, cluster *lab.Cluster) {
	t.Run("a healthy job, before and while it runs", func(t *testing.T) {
		isolate(t, cluster.NameServer)
		logIn(t, cluster.Admin.AccessKey, cluster.Admin.SecretKey)
		redis := redislab.Start(t, "--appendonly", "yes", "--appendfsync", "always")
		file := pullJob(t, "shuffle: memory", "shuffle: topic", "state/counts.db", "'"+redis.URL()+"'", intoFiles, intoTopic, "group: counts", "group: healthy, sql: a IS NULL")
		v := doctor(t, file).counts(0, 0).hides(cluster.Admin.SecretKey).has(findings.OK, findings.PullLimits, "32 messages or 256 KiB").has(findings.OK, findings.Filter)

		client := clientAs(t, cluster, cluster.Admin)
		shuffle := regexp.MustCompile(`sluice-\S+`).FindString(v.find(findings.OK, findings.Topic, "may create it").Found)
		if _, err := client.Queues(t.Context(), shuffle); !errors.Is(err, rocketmq.ErrTopicNotFound) {
			t.Errorf("asking for %s gave %v, want no such topic", shuffle, err)
		}
		queue := rocketmq.Queue{Topic: "counted", Broker: "broker-a"}
		held, err := client.Range(t.Context(), queue)
		if keys := redis.Client().DBSize(t.Context()).Val(); err != nil || held.Max != 0 || keys != 0 {
			t.Errorf("the sink's topic holds %v (%v) and Redis %d keys, want nothing", held, err, keys)
		}

		job := start(t, "run", file).await("taking new tasks")
		doctor(t, file).counts(0, 0).has(findings.OK, findings.Job, "matches").has(findings.OK, findings.Topic, shuffle+" is on broker-a").has(findings.OK, findings.Guard)
		start(t, "produce", "-t", "orders", "--sample", "1000").want(0)
		testkit.Await(t, "the job has output", func() bool {
			held, _ := client.Range(t.Context(), queue)
			return held.Max > 0
		})
		job.interrupt().want(0)
		if job.stderr.Has("level=ERROR") {
			t.Errorf("the job was disturbed:\n%s", &job.stderr)
		}
	})
	t.Run("a wrong secret and a missing topic", func(t *testing.T) {
		isolate(t, cluster.NameServer)
		logIn(t, cluster.User.AccessKey, "not-the-secret")
		file := pullJob(t, "topic: orders", "topic: absent")
		missing := doctor(t, file).counts(2, 0).hides("not-the-secret").has(findings.Fault, findings.Login, "secret key", "is wrong").find(findings.Fault, findings.Topic, "absent")
		logIn(t, "nobody", "secret")
		doctor(t, file).has(findings.Fault, findings.Login, `"nobody" is unknown`)
		logIn(t, "", "")
		doctor(t, file).has(findings.Fault, findings.Login, "has no account")

		logIn(t, cluster.User.AccessKey, cluster.User.SecretKey)
		doctor(t, file).counts(1, 0)
		doctor(t, pullJob(t, "shuffle: memory", "shuffle: topic")).counts(1, 0).has(findings.Fault, findings.Topic, "the job cannot create it")
		follow(t, cluster, missing)
		testkit.Await(t, "the topic has a route", func() bool {
			_, err := clientAs(t, cluster, cluster.User).Queues(t.Context(), "absent")
			return err == nil
		})
		doctor(t, pullJob(t, "topic: orders", "topic: absent")).counts(0, 0)
	})
}

func startForDoctor(t *testing.T, options lab.Options) *lab.Cluster {
	cluster := lab.StartFor(t, options)
	testkit.Must(t, cluster.CreateTopic(t.Context(), "orders", 2))
	testkit.Must(t, cluster.CreateTopic(t.Context(), "counted", 1))
	return cluster
}

func TestDoctorOnRocketMQ4(t *testing.T) {
	checkDoctorOnAnyRelease(t, startForDoctor(t, lab.Options{Version: lab.V4, ACL: true}))
}

func TestDoctorOnRocketMQ5(t *testing.T) {
	cluster := startForDoctor(t, lab.Options{ACL: true, Proxy: lab.ClusterProxy})
	checkDoctorOnAnyRelease(t, cluster)
	as := func(t *testing.T, login lab.Login) {
		isolate(t, cluster.NameServer)
		logIn(t, login.AccessKey, login.SecretKey)
	}

	t.Run("a missing right", func(t *testing.T) {
		newcomer := lab.Login{AccessKey: "newcomer", SecretKey: "newcomer-secret"}
		_, err := cluster.MQAdmin(t.Context(), "createUser", "-c", lab.ClusterName, "-u", newcomer.AccessKey, "-p", newcomer.SecretKey)
		testkit.Must(t, err)
		as(t, newcomer)
		doctor(t, simpleJob(t, cluster, "orders", "granted")).counts(2, 0).has(findings.Fault, findings.Rights, "the proxy answered", "Topic:orders")
		file := pullJob(t, "group: counts", "group: granted", intoFiles, intoTopic)
		v := doctor(t, file).hides(newcomer.SecretKey)
		follow(t, cluster, v.find(findings.Fault, findings.Rights, "no permission to access Topic:orders"))
		follow(t, cluster, v.find(findings.Fault, findings.Rights, "no permission to access Topic:counted"))
		follow(t, cluster, doctor(t, file).counts(0, 1).find(findings.Warning, findings.Guard, "cannot check"))
		doctor(t, file).counts(0, 0)
		start(t, "run", file).await("taking new tasks").interrupt().want(0)
	})
	t.Run("a mixed group", func(t *testing.T) {
		as(t, cluster.User)
		pull := pullJob(t, "group: counts", "group: pulled")
		job := start(t, "run", pull).await("taking new tasks")
		doctor(t, simpleJob(t, cluster, "orders", "pulled")).counts(1, 0).has(findings.Fault, findings.Guard, "group pulled is mixed", "pull consumer", "use another group")
		job.interrupt().want(0)

		simple := simpleJob(t, cluster, "orders", "popped")
		doctor(t, simple).counts(0, 0).has(findings.OK, findings.Proxy).has(findings.OK, findings.Rights, "may receive")
		job = start(t, "run", simple)
		start(t, "produce", "-t", "orders", "--sample", "10").want(0)
		job.await("shop-")
		doctor(t, simple).counts(0, 0)
		doctor(t, pullJob(t, "group: counts", "group: popped"), "--fresh").counts(1, 0).has(findings.Fault, findings.Guard, "group popped is mixed", "push or simple")
		doctor(t, pullJob(t, "group: counts", "group: popped, guard: 'off'"), "--fresh").counts(0, 1).has(findings.Warning, findings.Guard, "group popped is mixed")
		job.interrupt().want(0)
	})
	t.Run("through the proxy", func(t *testing.T) {
		as(t, cluster.User)
		doctor(t, simpleJob(t, cluster, "nowhere", "proxied")).has(findings.Fault, findings.Topic, "unknown to the proxy")
		t.Setenv("NAMESRV", cluster.ProxyRemoting)
		doctor(t, pullJob(t, "group: counts", "group: proxied", intoFiles, intoTopic)).counts(0, 1).has(findings.Warning, findings.Guard).has(findings.Skipped, findings.PullLimits)
		doctor(t, pullJob(t, "group: counts", "group: proxied", "shuffle: memory", "shuffle: topic")).counts(1, 1).has(findings.Fault, findings.Topic, "the job cannot create it")
		doctor(t, pullJob(t, "topic: orders", "topic: nowhere")).counts(1, 0).has(findings.Fault, findings.Topic, "nowhere")
		logIn(t, cluster.User.AccessKey, "not-the-secret")
		doctor(t, pullJob(t)).counts(1, 0).has(findings.Fault, findings.Login, "is wrong")
		doctor(t, simpleJob(t, cluster, "orders", "proxied")).counts(1, 0).has(findings.Fault, findings.Login, "is wrong")
	})
	t.Run("low pull limits", func(t *testing.T) {
		as(t, cluster.Admin)
		broker := cluster.Broker("broker-a").Addr
		follow(t, cluster, findings.Finding{Mend: "`mqadmin updateBrokerConfig -b " + broker + " -k maxTransferCountOnMessageInMemory -v 2`"})
		follow(t, cluster, doctor(t, pullJob(t)).counts(0, 1).find(findings.Warning, findings.PullLimits, "up to 2 messages"))
		doctor(t, pullJob(t)).counts(0, 0)
	})
	t.Run("a barred group", func(t *testing.T) {
		as(t, cluster.User)
		follow(t, cluster, findings.Finding{Mend: "`mqadmin updateSubGroup -c CLUSTER -g barred -s false`"})
		doctor(t, pullJob(t, "group: counts", "group: barred")).counts(1, 0).has(findings.Fault, findings.Group, "barred from consuming")
	})
	// This comes last, since every missing topic would now lead to the new broker.
	t.Run("an unreachable advertised address", func(t *testing.T) {
		as(t, cluster.User)
		// It listens on 127.0.0.1 alone, so its port is closed on the rest of loopback.
		broker, err := cluster.AddBroker(t.Context(), "broker-b", "brokerIP1=127.0.0.2")
		testkit.Must(t, err)
		testkit.Must(t, broker.CreateTopic(t.Context(), "orders", 2))
		doctor(t, pullJob(t)).counts(1, 0).has(findings.OK, findings.Broker, "broker-a").
			has(findings.Fault, findings.Broker, "broker-b advertises "+strings.Replace(broker.Addr, "127.0.0.1", "127.0.0.2", 1), "brokerIP1")
	})
}
