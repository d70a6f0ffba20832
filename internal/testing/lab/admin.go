package lab

import (
	"context"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/sluice/sluice/internal/backoff"
	"github.com/sluice/sluice/internal/mq/remoting"
)

// Requests of ACL 2.0.
const (
	codeCreateUser = 3001
	codeCreateACL  = 3006
)

const (
	callTimeout = 30 * time.Second
	// routeTimeout allows for several lost registrations.
	routeTimeout = time.Minute
)

const (
	readOnly     = remoting.PermRead
	readAndWrite = remoting.PermRead | remoting.PermWrite
)

// dial connects as the super user, if there is one.
func (c *Cluster) dial(ctx context.Context, address string) (*remoting.Conn, error) {
	var options remoting.Options
	if c.options.ACL {
		options.Signer = remoting.NewSigner(c.Admin.AccessKey, c.Admin.SecretKey, "")
	}
	return remoting.Dial(ctx, address, options)
}

// administer sends the broker a request that must succeed.
func (b *Broker) administer(ctx context.Context, what string, code int, body string, namesAndValues ...string) error {
	conn, err := b.cluster.dial(ctx, b.Addr)
	if err == nil {
		defer conn.Close()
		var reply *remoting.Command
		reply, err = conn.Call(ctx, &remoting.Command{Code: code, Fields: remoting.Pairs(namesAndValues...), Body: []byte(body)}, callTimeout)
		if err == nil && reply.Code != remoting.Success {
			err = fmt.Errorf("code %d: %s", reply.Code, reply.Remark)
		}
	}
	if err != nil {
		return fmt.Errorf("lab: %s on %s: %w", what, b.Name, err)
	}
	return nil
}

// CreateTopic calls [Broker.CreateTopic] on every broker.
func (c *Cluster) CreateTopic(ctx context.Context, topic string, queuesPerBroker int) error {
	for _, broker := range c.Brokers() {
		if err := broker.CreateTopic(ctx, topic, queuesPerBroker); err != nil {
			return err
		}
	}
	return nil
}

const normalType = "+message.type=NORMAL"

// CreateTopic creates a topic for normal messages, or changes its number of queues, and waits until the route shows it.
// The attributes are further ones, such as "+queue.type=BatchCQ".
func (b *Broker) CreateTopic(ctx context.Context, topic string, queues int, attributes ...string) error {
	return b.setTopic(ctx, topic, strings.Join(append([]string{normalType}, attributes...), ","), queues, readAndWrite)
}

// MakeReadOnly is [Broker.CreateTopic] with no permission to write, which is how operators drain a broker.
func (b *Broker) MakeReadOnly(ctx context.Context, topic string, queues int) error {
	return b.setTopic(ctx, topic, normalType, queues, readOnly)
}

// CreateFIFOTopic is [Broker.CreateTopic] for messages that have a message group.
func (b *Broker) CreateFIFOTopic(ctx context.Context, topic string, queues int) error {
	return b.CreateTopicOfType(ctx, topic, "FIFO", queues)
}

// CreateTopicOfType is [Broker.CreateTopic] for any type of message, such as DELAY.
func (b *Broker) CreateTopicOfType(ctx context.Context, topic, messageType string, queues int) error {
	return b.setTopic(ctx, topic, "+message.type="+messageType, queues, readAndWrite)
}

func (b *Broker) setTopic(ctx context.Context, topic, attributes string, queues, perm int) error {
	count := strconv.Itoa(queues)
	err := b.administer(ctx, "creating topic "+topic, remoting.CreateTopic, "",
		"topic", topic, "defaultTopic", "TBW102", "readQueueNums", count, "writeQueueNums", count, "perm", strconv.Itoa(perm),
		"topicFilterType", "SINGLE_TAG", "order", "false", "attributes", attributes)
	if err != nil {
		return err
	}
	type queueData struct {
		BrokerName          string
		ReadQueueNums, Perm int
	}
	request := &remoting.Command{Code: remoting.GetRoute, Fields: remoting.Pairs("topic", topic)}
	return awaitName(ctx, b.cluster, "the route of "+topic, request, func(route struct{ QueueDatas []queueData }) bool {
		return slices.Contains(route.QueueDatas, queueData{b.Name, queues, perm})
	})
}

// CreateGroup creates a consumer group on every broker.
func (c *Cluster) CreateGroup(ctx context.Context, group string) error {
	return c.createGroup(ctx, group, "")
}

// Retries is a group's policy for push and simple consumers.
type Retries struct {
	FIFO    bool
	Times   int
	Backoff time.Duration
}

// CreateGroupWith is [Cluster.CreateGroup] with a policy.
func (c *Cluster) CreateGroupWith(ctx context.Context, group string, r Retries) error {
	return c.createGroup(ctx, group, fmt.Sprintf(
		`,"consumeMessageOrderly":%t,"retryMaxTimes":%d,"groupRetryPolicy":{"type":"CUSTOMIZED","customizedRetryPolicy":{"next":[%d]}}`,
		r.FIFO, r.Times, r.Backoff.Milliseconds()))
}

func (c *Cluster) createGroup(ctx context.Context, group, moreFields string) error {
	for _, broker := range c.Brokers() {
		err := broker.administer(ctx, "creating group "+group, remoting.CreateGroup, fmt.Sprintf(`{"groupName":%q%s}`, group, moreFields))
		if err != nil {
			return err
		}
	}
	return nil
}

// createUser adds Cluster.User to a broker with ACL 2.0.
func (b *Broker) createUser(ctx context.Context) error {
	user := b.cluster.User
	account := fmt.Sprintf(`{"username":%q,"password":%q,"userType":"Normal"}`, user.AccessKey, user.SecretKey)
	if err := b.administer(ctx, "creating a user", codeCreateUser, account, "username", user.AccessKey); err != nil {
		return err
	}
	subject := "User:" + user.AccessKey
	rights := fmt.Sprintf(`{"subject":%q,"policies":[{"policyType":"Custom","entries":[
		{"resource":"Topic:*","actions":["Pub","Sub","Get"],"decision":"Allow"},
		{"resource":"Group:*","actions":["Sub","Get"],"decision":"Allow"}]}]}`, subject)
	return b.administer(ctx, "granting rights", codeCreateACL, rights, "subject", subject)
}

func (c *Cluster) awaitRegistration(ctx context.Context, broker *Broker) error {
	type clusterInfo struct{ BrokerAddrTable map[string]struct{} }
	return awaitName(ctx, c, broker.Name, &remoting.Command{Code: remoting.GetClusterInfo}, func(info clusterInfo) bool {
		_, listed := info.BrokerAddrTable[broker.Name]
		return listed
	})
}

// awaitName repeats a request to the name server until the body of its reply is the one wanted.
func awaitName[T any](ctx context.Context, c *Cluster, what string, request *remoting.Command, wanted func(T) bool) error {
	ctx, cancel := context.WithTimeout(ctx, routeTimeout)
	defer cancel()
	conn, err := c.dial(ctx, c.NameServer)
	if err == nil {
		defer conn.Close()
	}
	for ; err == nil; err = backoff.Sleep(ctx, 25*time.Millisecond) {
		var reply *remoting.Command
		reply, err = conn.Call(ctx, request, callTimeout)
		if err != nil {
			break
		}
		if reply.Code == remoting.Success {
			body, err := remoting.UnmarshalBody[T](reply.Body)
			if err != nil || wanted(body) {
				return err
			}
		}
	}
	return fmt.Errorf("lab: waiting for the name server to list %s: %w", what, err)
}
