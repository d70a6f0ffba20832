//go:build integration

package lab

import (
	"cmp"
	"crypto/tls"
	"errors"
	"os"
	"strings"
	"testing"

	"github.com/sluice/sluice/internal/mq/remoting"
	"github.com/sluice/sluice/internal/testing/testkit"
)

func ask(t *testing.T, address string, login Login, secure *tls.Config, request remoting.Command) (*remoting.Command, error) {
	t.Helper()
	options := remoting.Options{TLS: secure}
	if login != (Login{}) {
		options.Signer = remoting.NewSigner(login.AccessKey, login.SecretKey, "")
	}
	conn, err := remoting.Dial(t.Context(), address, options)
	if err != nil {
		return nil, err
	}
	defer conn.Close()
	return conn.Call(t.Context(), &request, callTimeout)
}

func send(topic string) remoting.Command {
	return remoting.Command{Code: remoting.SendMessageV2, Body: []byte("order"), Fields: remoting.Pairs(
		"a", "producers", "b", topic, "c", "TBW102", "d", "1", "e", "0", "f", "0", "g", "1", "h", "0", "i", "UNIQ_KEY\x01one\x02", "n", "broker-a")}
}

func pull(group, topic string) remoting.Command {
	return remoting.Command{Code: remoting.PullMessage, Fields: remoting.Pairs(
		"consumerGroup", group, "topic", topic, "queueId", "0", "queueOffset", "0", "maxMsgNums", "1", "sysFlag", "6", "commitOffset", "0",
		"suspendTimeoutMillis", "10000", "subVersion", "0", "subscription", "*", "expressionType", "TAG", "bname", "broker-a")}
}

func newTopic(topic string) remoting.Command {
	return remoting.Command{Code: remoting.CreateTopic, Fields: remoting.Pairs("topic", topic, "defaultTopic", "TBW102",
		"readQueueNums", "1", "writeQueueNums", "1", "perm", "6", "topicFilterType", "SINGLE_TAG", "order", "false")}
}

type exchange struct {
	what    string
	address string
	login   Login
	request remoting.Command
	want    int
}

func expect(t *testing.T, secure *tls.Config, exchanges ...exchange) {
	t.Helper()
	for _, e := range exchanges {
		reply, err := ask(t, e.address, e.login, secure, e.request)
		if err != nil {
			t.Errorf("%s: %v", e.what, err)
		} else if reply.Code != e.want {
			t.Errorf("%s: code %d (%s), want %d", e.what, reply.Code, reply.Remark, e.want)
		}
	}
}

func TestManagedCloud(t *testing.T) {
	t.Parallel()
	options := ManagedCloud()
	options.TLS, options.Version = true, os.Getenv("LAB_VERSION")
	c := StartFor(t, options)
	testkit.Must(t, errors.Join(c.CreateTopic(t.Context(), "orders", 1), c.CreateGroup(t.Context(), "totals")))
	proxy, broker := c.ProxyRemoting, c.Broker("broker-a").Addr
	expect(t, c.Certificates.ClientTLS(),
		exchange{"send", proxy, c.User, send("orders"), remoting.Success},
		exchange{"pull", proxy, c.User, pull("totals", "orders"), remoting.Success},
		exchange{"pull for an unknown group", broker, c.User, pull("strangers", "orders"), remoting.GroupNotExist},
		exchange{"send to an unknown topic", broker, c.User, send("refunds"), remoting.TopicNotExist},
		exchange{"wrong secret", proxy, Login{AccessKey: c.User.AccessKey, SecretKey: "wrong"}, send("orders"), remoting.SystemError},
		exchange{"administration through the proxy", proxy, c.User, newTopic("mine"), remoting.NotSupported},
		exchange{"no login", broker, Login{}, send("orders"), remoting.NoPermission},
		exchange{"administration by the user", broker, c.User, newTopic("mine"), remoting.NoPermission},
	)
	if out, err := c.MQAdmin(t.Context(), "topicStatus", "-t", "orders"); err != nil || !strings.Contains(out, "broker-a") {
		t.Errorf("mqadmin topicStatus: %q, %v", out, err)
	}
	testkit.Must(t, c.Close())
	if _, err := os.Stat(c.Dir()); !errors.Is(err, os.ErrNotExist) {
		t.Errorf("after Close, its folder gives %v", err)
	}
}

// The older release starts faster, and the lab treats both alike.
func TestBrokersJoinDieAndReturn(t *testing.T) {
	t.Parallel()
	c := StartFor(t, Options{Version: cmp.Or(os.Getenv("LAB_VERSION"), V4), ACL: true, ClientCertificates: true, Settings: []string{"flushDiskType=SYNC_FLUSH"}})
	ctx, secure := t.Context(), c.Certificates.ClientTLS()
	a := c.Broker("broker-a")
	b, err := c.AddBroker(ctx, "broker-b")
	testkit.Must(t, err)
	testkit.Must(t, c.CreateTopic(ctx, "orders", 1))
	expect(t, secure,
		exchange{"send to a", a.Addr, c.User, send("orders"), remoting.Success},
		exchange{"send to b", b.Addr, c.User, send("orders"), remoting.Success},
	)
	if reply, err := ask(t, a.Addr, c.User, secure, newTopic("mine")); err != nil || reply.Code == remoting.Success {
		t.Errorf("administration by the user: %+v, %v", reply, err)
	}
	if _, err := ask(t, a.Addr, c.User, &tls.Config{RootCAs: secure.RootCAs}, send("orders")); err == nil {
		t.Error("a client with no certificate was served")
	}
	if _, err := c.MQAdmin(ctx, "topicStatus", "-t", "refunds"); err == nil {
		t.Error("mqadmin topicStatus of an unknown topic gave no error")
	}

	b.Kill()
	if _, err := ask(t, b.Addr, c.User, secure, pull("totals", "orders")); err == nil {
		t.Error("a killed broker answered")
	}
	testkit.Must(t, b.Restart(ctx))
	expect(t, secure, exchange{"pull after the restart", b.Addr, c.User, pull("totals", "orders"), remoting.Success})
}
