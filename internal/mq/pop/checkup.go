package pop

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"
	"time"

	v2 "github.com/apache/rocketmq-clients/golang/v5/protocol/v2"

	"github.com/sluice/sluice/internal/mq/proxywire"
	"github.com/sluice/sluice/internal/observe/checkup"
	"github.com/sluice/sluice/internal/observe/findings"
	"github.com/sluice/sluice/rocketmq"
)

var _ checkup.Source = receiver[string]{}

// visitTimeout bounds the questions to one proxy.
const visitTimeout = 5 * time.Second

// Examine opens no session, which would join the group.
func (r receiver[T]) Examine(ctx context.Context, report *findings.Report, _ checkup.Job) {
	c := newConsumer(r.config, nil)
	for _, topic := range c.topics {
		c.examineProxies(ctx, report, topic)
	}
	switch {
	case c.Guard == rocketmq.GuardOff:
		report.Add(findings.Skipped, findings.Guard, "the guard is off, so the brokers were not asked about group "+c.Group, "remove guard: off")
	case len(c.NameServers) == 0:
		report.Add(findings.Warning, findings.Guard, "without name servers nothing shows whether group "+c.Group+" exists or has a pull consumer", "give the source nameservers")
	default:
		c.examineCluster(ctx, report)
	}
}

func (c *consumer) examineCluster(ctx context.Context, r *findings.Report) {
	client, err := c.newClient(nil)
	if err != nil {
		r.Add(findings.Fault, findings.Source, err.Error(), "mend the source's settings")
		return
	}
	defer client.Close()
	use := findings.ClusterUse{Group: c.Group, Member: &findings.Membership{Pop: true}}
	for _, topic := range c.topics {
		use.Topics = append(use.Topics, findings.TopicUse{Name: topic.name, Reads: true, SQL: topic.filter.SQL})
	}
	findings.ExamineCluster(ctx, r, client, use)
}

// A visit is what one proxy said.
type visit struct {
	address string
	topic   *subscription
	route   []*v2.MessageQueue
	err     error
}

func (v visit) answered() bool {
	_, refused := errors.AsType[*proxywire.Refusal](v.err)
	return refused || v.err == nil
}

func (c *consumer) visitAll(ctx context.Context, addresses []string, topic *subscription) []visit {
	visits := make([]visit, len(addresses))
	var visiting sync.WaitGroup
	for i, address := range addresses {
		visiting.Go(func() {
			route, err := c.visit(ctx, address, topic)
			visits[i] = visit{address, topic, route, err}
		})
	}
	visiting.Wait()
	return visits
}

func (c *consumer) visit(ctx context.Context, address string, topic *subscription) ([]*v2.MessageQueue, error) {
	conn, err := c.dial(address)
	if err != nil {
		return nil, err
	}
	defer func() { _ = conn.Close() }()
	ctx, cancel := context.WithTimeout(c.caller.Signed(ctx), visitTimeout)
	defer cancel()
	proxy := v2.NewMessagingServiceClient(conn)
	route, err := c.queryRoute(ctx, proxy, topic)
	if err != nil {
		return nil, err
	}
	// This takes the rights that receiving does, and assigns nothing.
	request := &v2.QueryAssignmentRequest{Topic: topic.resource, Group: c.group, Endpoints: proxywire.Endpoints(c.endpoint)}
	return route, proxywire.Outcome(proxy.QueryAssignment(ctx, request))
}

func (c *consumer) examineProxies(ctx context.Context, r *findings.Report, topic *subscription) {
	visits := c.visitAll(ctx, c.endpoint, topic)
	silence := findings.Fault
	if slices.ContainsFunc(visits, visit.answered) {
		silence = findings.Warning
	}
	var advertised []string
	for _, v := range visits {
		c.judge(r, v, silence, "check that this is a proxy's gRPC port, and the TLS settings; "+withoutProxy)
		for _, q := range v.route {
			for _, address := range c.proxiesOf(q.GetBroker()) {
				if !slices.Contains(c.endpoint, address) && !slices.Contains(advertised, address) {
					advertised = append(advertised, address)
				}
			}
		}
	}
	for _, v := range c.visitAll(ctx, advertised, topic) {
		c.judge(r, v, findings.Fault, "the topic's route names this address; open the way to it, or set brokerIP1 on that broker to one that can be reached from here")
	}
}

func (c *consumer) judge(r *findings.Report, v visit, silence findings.Level, mendSilence string) {
	if !v.answered() {
		r.Add(silence, findings.Proxy, fmt.Sprintf("%s does not answer: %v", v.address, v.err), mendSilence)
		return
	}
	r.Pass(findings.Proxy, v.address+" answers")
	code, topic, group := proxywire.CodeOf(v.err), v.topic.resource.GetName(), c.group.GetName()
	switch denied := code == v2.Code_UNAUTHORIZED || code == v2.Code_FORBIDDEN; {
	case v.err == nil:
		r.Pass(findings.Rights, fmt.Sprintf("group %s may receive from topic %s", group, topic))
	case denied && c.Credentials.AccessKey == "", findings.IsLoginRefusal(v.err.Error()):
		r.RefusedLogin(c.Credentials.AccessKey, v.err.Error())
	case denied:
		r.Add(findings.Fault, findings.Rights, v.err.Error(), findings.Grant(c.Credentials.AccessKey, "Sub,Get", "Topic:"+topic, "Group:"+group))
	case code == v2.Code_TOPIC_NOT_FOUND:
		r.Add(findings.Fault, findings.Topic, fmt.Sprintf("topic %s is unknown to the proxy", topic),
			fmt.Sprintf("check its name, or run `mqadmin updateTopic -n NAME_SERVER -c CLUSTER -t %s -a +message.type=NORMAL`", topic))
	default:
		r.Explain(findings.Fault, findings.Proxy, v.err.Error(), "see the proxy's log")
	}
}
