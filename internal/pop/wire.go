package pop

import (
	"context"
	"crypto/hmac"
	"crypto/rand"
	"crypto/sha1"
	"errors"
	"fmt"
	"net"
	"strconv"
	"strings"
	"time"

	v2 "github.com/apache/rocketmq-clients/golang/v5/protocol/v2"
	"google.golang.org/grpc/metadata"

	"github.com/sluice/sluice/rocketmq"
)

const (
	requestTimeout = 5 * time.Second
	// sdkVersion is the release whose protocol is spoken. A proxy chooses some of its answers by it.
	sdkVersion = "5.1.4"
)

// signed adds the headers that every call needs.
func (c *consumer) signed(ctx context.Context) context.Context {
	now := time.Now().UTC().Format("20060102T150405Z")
	headers := []string{
		"x-mq-language", "GO", "x-mq-protocol", "v2", "x-mq-client-version", sdkVersion,
		"x-mq-client-id", c.id, "x-mq-request-id", rand.Text(), "x-mq-date-time", now,
	}
	if keys := c.Credentials; keys.AccessKey != "" {
		mac := hmac.New(sha1.New, []byte(keys.SecretKey))
		mac.Write([]byte(now))
		headers = append(headers, "authorization",
			fmt.Sprintf("MQv2-HMAC-SHA1 Credential=%s//Rocketmq, SignedHeaders=x-mq-date-time, Signature=%x", keys.AccessKey, mac.Sum(nil)))
		if keys.SecurityToken != "" {
			headers = append(headers, "x-mq-session-token", keys.SecurityToken)
		}
	}
	return metadata.NewOutgoingContext(ctx, metadata.Pairs(headers...))
}

func (c *consumer) request(ctx context.Context) (context.Context, context.CancelFunc) {
	return context.WithTimeout(c.signed(ctx), requestTimeout)
}

// A refusal is a proxy's answer other than success.
type refusal struct {
	code    v2.Code
	message string
}

func (r *refusal) Error() string {
	return fmt.Sprintf("the proxy answered %v: %.300s", r.code, r.message)
}

// outcome joins the two ways in which a call fails.
func outcome[R interface{ GetStatus() *v2.Status }](reply R, err error) error {
	if status := reply.GetStatus(); err == nil && status.GetCode() != v2.Code_OK {
		return &refusal{status.GetCode(), status.GetMessage()}
	}
	return err
}

func codeOf(err error) v2.Code {
	if r, ok := errors.AsType[*refusal](err); ok {
		return r.code
	}
	return v2.Code_CODE_UNSPECIFIED
}

// isFinal says whether the same request would be refused again.
func isFinal(err error) bool {
	code := codeOf(err)
	return v2.Code_BAD_REQUEST <= code && code < v2.Code_REQUEST_TIMEOUT
}

// explain adds the way out to a refusal.
func (c *consumer) explain(err error) error {
	switch code := codeOf(err); {
	case code == v2.Code_TOPIC_NOT_FOUND:
		return fmt.Errorf("%w: check the name %s, or create it with `mqadmin updateTopic -n NAME_SERVER -c CLUSTER -t %[2]s -a +message.type=NORMAL` (%w)",
			rocketmq.ErrTopicNotFound, c.Topic, err)
	case code == v2.Code_CONSUMER_GROUP_NOT_FOUND:
		return fmt.Errorf("%w: create it with `mqadmin updateSubGroup -n NAME_SERVER -c CLUSTER -g %s`, or in your provider's console (%w)",
			rocketmq.ErrGroupNotFound, c.Group, err)
	case code != v2.Code_UNAUTHORIZED && code != v2.Code_FORBIDDEN:
		return err
	case c.Credentials.AccessKey == "":
		return fmt.Errorf("%w: if the cluster has ACL on, give an access key and a secret key (%w)", rocketmq.ErrDenied, err)
	}
	return fmt.Errorf("%w for %v: check the secret key and the account's rights (%w)", rocketmq.ErrDenied, c.Credentials, err)
}

func parseAddress(address string) (*v2.Address, error) {
	host, port, err := net.SplitHostPort(address)
	if err != nil {
		return nil, err
	}
	number, err := strconv.ParseUint(port, 10, 16)
	return &v2.Address{Host: host, Port: int32(number)}, err
}

func endpointsOf(addresses []string) *v2.Endpoints {
	endpoints := &v2.Endpoints{Scheme: v2.AddressScheme_DOMAIN_NAME}
	for _, text := range addresses {
		address, _ := parseAddress(text) // They have been checked.
		endpoints.Addresses = append(endpoints.Addresses, address)
		if ip := net.ParseIP(address.GetHost()); ip.To4() != nil {
			endpoints.Scheme = v2.AddressScheme_IPv4
		} else if ip != nil {
			endpoints.Scheme = v2.AddressScheme_IPv6
		}
	}
	return endpoints
}

func expressionOf(filter rocketmq.Filter) *v2.FilterExpression {
	switch {
	case filter.SQL != "":
		return &v2.FilterExpression{Type: v2.FilterType_SQL, Expression: filter.SQL}
	case strings.TrimSpace(filter.Tags) == "":
		filter.Tags = "*"
	}
	return &v2.FilterExpression{Type: v2.FilterType_TAG, Expression: strings.TrimSpace(filter.Tags)}
}
