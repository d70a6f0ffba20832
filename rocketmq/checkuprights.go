package rocketmq

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"math"
	"slices"
	"strconv"
	"strings"

	"github.com/sluice/sluice/internal/mq/remoting"
	"github.com/sluice/sluice/internal/observe/findings"
)

// brokersFor returns the brokers to ask about a topic. Rights come before a topic's existence, so for a missing one all will do.
func (c *checkup) brokersFor(topic string) []brokerVisit {
	r := c.routes[topic]
	if r == nil && slices.Contains(c.missing, topic) && !c.viaProxy() {
		return c.brokers
	}
	return slices.DeleteFunc(slices.Clone(c.brokers), func(b brokerVisit) bool { return r == nil || r.masters[b.name] == "" })
}

func (c *checkup) viaProxy() bool {
	for _, r := range c.routes {
		if r.viaProxy {
			return true
		}
	}
	return false
}

func (c *checkup) grant(topic findings.TopicUse) string {
	// A grant replaces the one for the same topic, so it lists all that the stage needs.
	actions := "Get"
	if topic.Reads {
		actions = "Sub," + actions
	}
	if topic.Sends {
		actions = "Pub," + actions
	}
	resources := []string{"Topic:" + c.qualify(topic.Name)}
	if topic.Reads {
		resources = append(resources, "Group:"+c.qualify(c.Group))
	}
	return findings.Grant(c.config.Credentials.AccessKey, actions, resources...)
}

// rehearsals are requests that pass a broker's check of rights and then come to nothing. They name a queue that no topic has.
// A real pull would use up the notice of an operator's offset reset, which a broker gives once.
func (c *checkup) rehearsals(topic findings.TopicUse, broker string) (requests []*remoting.Command) {
	name, nowhere := c.qualify(topic.Name), Queue{topic.Name, broker, math.MaxInt32}
	if topic.Reads {
		requests = append(requests, &remoting.Command{Code: remoting.PullMessage, Fields: appendPullFields(c.queueFields(nowhere), c.qualify(c.Group), everything, 0, 1, 0)})
	}
	if topic.Reads && (c.Member == nil || !c.Member.Pop) {
		requests = append(requests, &remoting.Command{Code: remoting.GetMaxOffset, Fields: c.queueFields(Queue{topic.Name, broker, 0})})
	}
	if topic.Sends {
		// A send creates a missing topic from the template in c, unless that is missing too.
		send := newRequest(remoting.SendMessageV2, "a", "sluice", "b", name, "c", name, "d", "1", "e", strconv.Itoa(nowhere.ID),
			"f", "0", "g", "0", "h", "0", "i", "WAIT\x01true\x02", "n", broker)
		send.Body = []byte("probe")
		requests = append(requests, send)
	}
	return requests
}

func (c *checkup) checkRights(ctx context.Context, topic findings.TopicUse) (refused bool) {
	if topic.Queues > 0 && len(topic.Brokers) == 0 && slices.Contains(c.missing, topic.Name) {
		c.checkCreation(ctx, topic)
	}
	brokers := c.brokersFor(topic.Name)
	for _, b := range brokers {
		for _, request := range c.rehearsals(topic, b.name) {
			refused = !c.rehearse(ctx, topic, b, request) || refused
		}
	}
	var deeds []string
	if topic.Sends {
		deeds = append(deeds, "sent to")
	}
	if topic.Reads {
		deeds = append(deeds, "read as group "+c.qualify(c.Group))
	}
	if len(brokers) > 0 && !refused {
		c.report.Pass(findings.Rights, fmt.Sprintf("topic %s may be %s", c.qualify(topic.Name), strings.Join(deeds, " and ")))
	}
	return refused
}

func (c *checkup) rehearse(ctx context.Context, topic findings.TopicUse, b brokerVisit, request *remoting.Command) (allowed bool) {
	reply, err := c.tryAt(ctx, b.address, request)
	if err != nil {
		c.report.Add(findings.Fault, findings.Broker, fmt.Sprintf("%s has stopped answering: %v", b.name, err), "see its log; through a proxy, see that the proxy is in cluster mode")
		return false
	}
	group := c.qualify(c.Group)
	switch refusal, words := c.refusal(reply, request.Fields), wordsOf(reply); {
	case findings.IsLoginRefusal(words):
		c.report.RefusedLogin(c.config.Credentials.AccessKey, words)
	case strings.HasPrefix(words, "subscription group no permission"):
		c.report.Add(findings.Fault, findings.Group, fmt.Sprintf("group %s is barred from consuming on %s", group, b.name),
			"run `mqadmin updateSubGroup -n NAME_SERVER -c CLUSTER -s true -g "+group+"`")
	case errors.Is(refusal, ErrDenied) && strings.Contains(words, "forbidden"):
		c.report.Add(findings.Fault, findings.Topic, fmt.Sprintf("%s has closed topic %s: %s", b.name, c.qualify(topic.Name), words), "set the topic's perm and the broker's brokerPermission to 6")
	case errors.Is(refusal, ErrDenied):
		c.report.Add(findings.Fault, findings.Rights, fmt.Sprintf("account %q lacks a right: %s", c.config.Credentials.AccessKey, words), c.grant(topic))
	case errors.Is(refusal, ErrGroupNotFound):
		level, found := findings.Fault, fmt.Sprintf("group %s does not exist on %s", group, b.name)
		if c.Member != nil && c.Member.Pop && !c.viaProxy() {
			level, found = findings.Warning, found+", so the job needs the right to create it"
		}
		c.report.Add(level, findings.Group, found, "run `mqadmin updateSubGroup -n NAME_SERVER -c CLUSTER -g "+group+"`, or create it in your provider's console")
	case reply.Code == remoting.Success, reply.Code == remoting.TopicNotExist, reply.Code == remoting.MessageIllegal, strings.Contains(words, "] is illegal"):
		return true
	default:
		c.report.Add(findings.Warning, findings.Rights, fmt.Sprintf("%s leaves the rights to topic %s in doubt: code %d, %s", b.name, c.qualify(topic.Name), reply.Code, words), "see its log, and check again")
	}
	return false
}

// checkCreation sends a request to create the topic that lacks the number of queues. A broker checks the right first.
func (c *checkup) checkCreation(ctx context.Context, topic findings.TopicUse) {
	name := c.qualify(topic.Name)
	for _, b := range c.brokers {
		request := newRequest(remoting.CreateTopic, "topic", name, "topicFilterType", "SINGLE_TAG")
		_, err := c.call(ctx, linkKey{address: b.address}, request)
		if errors.Is(err, ErrDenied) || errors.Is(err, ErrUnsupported) || c.viaProxy() {
			c.report.Add(findings.Fault, findings.Topic, fmt.Sprintf("the shuffle's topic %s is missing, and the job cannot create it with this account at this address", name), c.creation(topic))
			return
		}
	}
	c.report.Pass(findings.Topic, fmt.Sprintf("the shuffle's topic %s is missing, and the job may create it", name))
}

func (c *checkup) checkFilter(ctx context.Context, topic findings.TopicUse) {
	if topic.SQL == "" {
		return
	}
	f, err := Filter{SQL: topic.SQL}.compile(topic.Name)
	if err != nil {
		c.report.Add(findings.Fault, findings.Filter, err.Error(), "mend the filter")
		return
	}
	if c.viaProxy() {
		c.report.Add(findings.Skipped, findings.Filter, "a proxy does not tell whether its brokers have SQL92 filters on", "see that they have enablePropertyFilter=true")
		return
	}
	body, _ := json.Marshal(map[string]any{ // These types always encode.
		"clientId": c.id, "group": c.qualify(c.Group),
		"subscriptionData": subscription{Topic: c.qualify(topic.Name), SubString: f.expression, ExpressionType: f.kind},
	})
	for _, b := range c.brokersFor(topic.Name) {
		_, err := c.call(ctx, linkKey{address: b.address}, &remoting.Command{Code: remoting.CheckClientConfig, Body: body})
		switch tooNew := f.checkRelease(Queue{Topic: topic.Name, Broker: b.name}, b.reply.Version); {
		case tooNew != nil:
			c.report.Add(findings.Fault, findings.Filter, tooNew.Error(), "do without that operator, or move the test to a filter step")
		case errors.Is(err, ErrBadFilter):
			c.report.Add(findings.Fault, findings.Filter, b.name+" refuses the SQL92 filter", "set enablePropertyFilter=true in its broker.conf and restart it, or filter by tag")
		case err != nil:
			c.report.Add(findings.Skipped, findings.Filter, b.name+" does not tell whether it has SQL92 filters on", "see that it has enablePropertyFilter=true")
		default:
			c.report.Pass(findings.Filter, b.name+" takes the SQL92 filter")
		}
	}
}
