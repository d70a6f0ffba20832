//go:build integration

package main

import (
	"fmt"
	"os"
	"path/filepath"
	"reflect"
	"slices"
	"strings"
	"testing"

	"github.com/sluice/sluice/internal/testing/lab"
	"github.com/sluice/sluice/internal/testing/lab/readers"
	"github.com/sluice/sluice/internal/testing/testkit"
	"github.com/sluice/sluice/rocketmq"
)

func TestCopyKeepsEachPaidMessageWhole(t *testing.T) {
	t.Parallel()
	text, err := os.ReadFile("../../examples/copy/copy.yaml")
	testkit.Must(t, err)
	cluster := lab.StartFor(t, lab.Options{Proxy: lab.LocalProxy})
	config := rocketmq.Config{NameServers: []string{cluster.NameServer}}
	testkit.Must(t, cluster.CreateTopic(t.Context(), "orders", 4))
	var sent, want []rocketmq.Outgoing
	for n := range 2000 {
		m := rocketmq.Outgoing{
			Body: fmt.Appendf(nil, "\xff\x00%04d", n), Tag: []string{"paid", "created"}[n%2], Keys: []string{fmt.Sprint(n), "键"},
			Group: fmt.Sprint("shop-", n%7), Properties: map[string]string{"region": "东"},
		}
		if m.Tag == "paid" {
			want = append(want, m)
		}
		m.Topic = "orders"
		sent = append(sent, m)
	}
	client := testkit.Open(t, rocketmq.NewClient, config)
	producer, err := client.NewProducer(rocketmq.ProducerConfig{})
	testkit.Must(t, err)
	receipts, err := producer.Send(t.Context(), sent...)
	testkit.Must(t, err)
	testkit.Must(t, client.AwaitIndex(t.Context(), receipts[0].Queue))
	byGroup := func(a, b rocketmq.Outgoing) int { return strings.Compare(a.Group, b.Group) }
	slices.SortStableFunc(want, byGroup)

	viaProxy := strings.Replace(string(text), "  rocketmq:\n    nameservers:", "  rocketmq_proxy:\n    endpoint: "+cluster.ProxyGRPC+"\n    #", 1)
	for name, c := range map[string]struct{ file, delivery string }{
		"exact": {string(text), "exactly_once"}, "quick": {string(text), "at_least_once"}, "proxy": {viaProxy, "at_least_once"},
	} {
		t.Run(name, func(t *testing.T) {
			testkit.Must(t, cluster.Brokers()[0].CreateFIFOTopic(t.Context(), name, 3))
			site := newSite(t, "NAMESRV="+cluster.NameServer, "GROUP="+name, "TARGET="+name, "DELIVERY="+c.delivery)
			testkit.Must(t, os.WriteFile(filepath.Join(site.folder, "copy.yaml"), []byte(c.file), 0o600))
			site.start("run", "copy.yaml").wantExit(t, 0)
			// A busy broker may make an at-least-once job repeat a message.
			got, seen := readers.Messages(t, config, name)(), map[string]bool{}
			got = slices.DeleteFunc(got, func(m rocketmq.Outgoing) (repeat bool) {
				repeat, seen[string(m.Body)] = seen[string(m.Body)], true
				return repeat && c.delivery != "exactly_once"
			})
			for i := range got {
				got[i].ID = ""
			}
			slices.SortStableFunc(got, byGroup)
			if !reflect.DeepEqual(got, want) {
				t.Errorf("got %d messages, the first %+v; want %d, the first %+v", len(got), got[:min(len(got), 1)], len(want), want[0])
			}
		})
	}
}
