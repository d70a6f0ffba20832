package rocketmq

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/sluice/sluice/internal/mq/remoting"
	"github.com/sluice/sluice/internal/observe/findings"
)

// door lets `sluice doctor` reach the checks of a cluster.
type door = findings.Door

func (c *Client) doorToChecks() door {
	return findings.DoorTo(func(ctx context.Context, r *findings.Report, use findings.ClusterUse) {
		(&checkup{Client: c, ClusterUse: use, report: r, routes: map[string]*route{}}).run(ctx)
	}, c.surveyBroker)
}

// A checkup finds out whether a stage could use a cluster. It joins no group, takes no lock, and reads and stores no message.
type checkup struct {
	*Client
	findings.ClusterUse
	report *findings.Report

	// routes holds those that were found, by topic, and missing names the topics that are known not to exist.
	routes  map[string]*route
	missing []string
	// brokers are those that answer and accept the account.
	brokers []brokerVisit
}

func (c *checkup) run(ctx context.Context) {
	if !c.checkNames() {
		return
	}
	if c.checkNameServers(ctx) {
		for _, topic := range c.Topics {
			c.checkRoute(ctx, topic)
		}
		c.checkBrokers(ctx)
	}
	if len(c.brokers) == 0 {
		c.report.Add(findings.Skipped, findings.Rights, "no broker can be asked about rights or the group", "mend the faults above and check again")
		return
	}
	refused := false
	for _, topic := range c.Topics {
		refused = c.checkRights(ctx, topic) || refused
		c.checkFilter(ctx, topic)
	}
	if c.Member != nil {
		c.checkGuard(ctx, refused)
	}
	if c.Member != nil && !c.Member.Pop {
		c.checkPullLimits()
	}
}

func (c *checkup) checkNames() (sound bool) {
	for _, topic := range c.Topics {
		if err := c.checkTopic(topic.Name); err != nil {
			c.report.Add(findings.Fault, findings.Topic, err.Error(), "rename it")
			return false
		}
	}
	err := c.checkGroup(c.Group)
	if err != nil {
		c.report.Add(findings.Fault, findings.Group, err.Error(), "rename it")
	}
	return err == nil
}

// tryAt sends one request and returns any reply. Unlike ask, it repeats nothing and leaves the judging to the caller.
func (c *checkup) tryAt(ctx context.Context, address string, request *remoting.Command) (*remoting.Command, error) {
	conn, err := c.connect(ctx, linkKey{address: address})
	if err != nil {
		return nil, err
	}
	return conn.Call(ctx, request, c.config.Timeout)
}

// wordsOf leaves out the stack trace that may follow a remark.
func wordsOf(reply *remoting.Command) string {
	words, _, _ := strings.Cut(reply.Remark, "\n")
	words, _, _ = strings.Cut(words, ", org.apache.")
	return fmt.Sprintf("%.300s", strings.TrimSpace(words))
}

// checkNameServers asks each one, since they share no state and a job hides the loss of all but the last.
func (c *checkup) checkNameServers(ctx context.Context) (anyAnswers bool) {
	topic := c.qualify(c.Topics[0].Name)
	addresses := slices.Compact(slices.Sorted(slices.Values(c.config.NameServers)))
	codes := make([]int, len(addresses))
	errs := each(addresses, func(address string) error {
		reply, err := c.tryAt(ctx, address, newRequest(remoting.GetRoute, "topic", topic))
		if err != nil {
			return err
		}
		codes[slices.Index(addresses, address)] = reply.Code
		if reply.Code == remoting.NotSupported {
			return errors.New("it serves no routes, so it may be a broker")
		}
		return nil
	})
	silence, known := findings.Fault, false
	for i, err := range errs {
		if err == nil {
			silence, known = findings.Warning, known || codes[i] == remoting.Success
		}
	}
	for i, address := range addresses {
		switch {
		case errs[i] != nil:
			c.report.Add(silence, findings.NameServer, fmt.Sprintf("%s cannot be used: %v", address, errs[i]),
				"check that a name server runs there and can be reached from here, and the TLS settings")
		case known && codes[i] == remoting.TopicNotExist:
			c.report.Add(findings.Warning, findings.NameServer, fmt.Sprintf("%s does not know topic %s, although another name server does", address, topic),
				"list every name server in each broker's namesrvAddr, or take this one out of nameservers")
		default:
			c.report.Pass(findings.NameServer, address+" answers")
		}
	}
	return slices.Contains(errs, nil)
}

func (c *checkup) checkRoute(ctx context.Context, topic findings.TopicUse) {
	name := c.qualify(topic.Name)
	r, err := c.freshRoute(ctx, topic.Name)
	switch {
	case err == nil:
		c.routes[topic.Name] = r
		c.checkQueues(topic, r)
	case findings.IsLoginRefusal(err.Error()): // A proxy checks the account even for a route.
		c.report.RefusedLogin(c.config.Credentials.AccessKey, err.Error())
	case errors.Is(err, ErrDenied):
		c.report.Add(findings.Fault, findings.Rights, fmt.Sprintf("account %q may not look up topic %s", c.config.Credentials.AccessKey, name), c.grant(topic))
	case !errors.Is(err, ErrTopicNotFound):
		c.report.Add(findings.Fault, findings.Topic, err.Error(), "see its route with `mqadmin topicRoute -n NAME_SERVER -t "+name+"`")
	case len(topic.Brokers) > 0:
		c.missing = append(c.missing, topic.Name)
		c.report.Add(findings.Fault, findings.Topic, fmt.Sprintf("topic %s, which the job has been using, is unknown to the name servers", name),
			fmt.Sprintf("start its brokers (%s); if it was deleted, run the job again from its start, with a new store and --fresh", strings.Join(topic.Brokers, ", ")))
	default:
		c.missing = append(c.missing, topic.Name)
		if topic.Queues == 0 { // Otherwise it depends on the right to create it.
			c.report.Add(findings.Fault, findings.Topic, fmt.Sprintf("topic %s is unknown to the name servers", name), "check its name and that its brokers are up, or "+c.creation(topic))
		}
	}
}

func (c *checkup) creation(topic findings.TopicUse) string {
	cluster := "CLUSTER"
	// A shuffle's topic belongs beside the source's, which comes first.
	if source := c.routes[c.Topics[0].Name]; topic.Queues > 0 && source != nil && len(source.readable) > 0 {
		cluster = cmp.Or(source.clusters[source.readable[0].Broker], cluster)
	}
	command := "mqadmin updateTopic -n NAME_SERVER -c " + cluster + " -t " + c.qualify(topic.Name)
	if topic.Queues > 0 {
		command += fmt.Sprintf(" -r %d -w %[1]d", topic.Queues)
	}
	return "run `" + command + "`"
}

func brokersOf(queues []Queue) (brokers []string) {
	for _, q := range queues {
		brokers = append(brokers, q.Broker)
	}
	return slices.Compact(brokers)
}

func (c *checkup) checkQueues(topic findings.TopicUse, r *route) {
	name, queues := c.qualify(topic.Name), r.readable
	if !topic.Reads {
		queues = r.writable
	}
	brokers := brokersOf(queues)
	switch {
	case topic.Reads && len(r.readable) == 0, topic.Sends && len(r.writable) == 0:
		c.report.Add(findings.Fault, findings.Topic, fmt.Sprintf("topic %s has %d queues that can be read and %d that can be written to", name, len(r.readable), len(r.writable)),
			"start its masters, or run `mqadmin updateTopicPerm -n NAME_SERVER -c CLUSTER -t "+name+" -p 6`")
	default:
		c.report.Pass(findings.Topic, fmt.Sprintf("topic %s is on %s (queues: %d)", name, strings.Join(brokers, ", "), len(queues)))
	}
	for _, broker := range slices.Concat(topic.Brokers, brokers) {
		if r.masters[broker] == "" {
			mend := "start it"
			if slices.Contains(topic.Brokers, broker) {
				mend += ", or if it is gone for good, run `sluice retire FILE --broker " + broker + "`"
			}
			c.report.Add(findings.Fault, findings.Broker, fmt.Sprintf("%s holds queues of topic %s, but the route has no master for it", broker, name), mend)
		}
	}
}
