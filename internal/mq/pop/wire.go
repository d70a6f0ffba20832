package pop

import (
	"context"
	"strings"
	"time"

	v2 "github.com/apache/rocketmq-clients/golang/v5/protocol/v2"

	"github.com/sluice/sluice/rocketmq"
)

const requestTimeout = 5 * time.Second

func (c *consumer) request(ctx context.Context) (context.Context, context.CancelFunc) {
	return context.WithTimeout(c.caller.Signed(ctx), requestTimeout)
}

func (c *consumer) explain(err error, topic *subscription) error {
	return c.caller.Explain(err, topic.resource.GetName(), c.group.GetName())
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
