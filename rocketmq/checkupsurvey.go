package rocketmq

import (
	"context"

	"github.com/sluice/sluice/internal/mq/remoting"
	"github.com/sluice/sluice/internal/observe/findings"
)

func (c *Client) surveyBroker(ctx context.Context, at findings.Place) findings.BrokerSurvey {
	q := Queue{Topic: at.Topic, Broker: at.Broker, ID: at.Queue}
	// A proxy, or a broker with ACL, may keep the settings to itself.
	visit := brokerVisit{name: q.Broker, address: "BROKER_ADDRESS", reply: new(remoting.Command)}
	if key, err := c.locate(ctx, q, controlTraffic, cached); err == nil {
		if reply, err := c.call(ctx, key, newRequest(remoting.GetBrokerConfig)); err == nil {
			visit.address, visit.reply = key.address, reply
		}
	}
	survey := findings.BrokerSurvey{Setting: visit.setting, Change: visit.change, Hindrances: map[string]string{}, Reply: c.sampleReply(ctx, q, at.Offset)}
	for _, limit := range pullLimits {
		survey.Caps = append(survey.Caps, findings.Cap{Key: limit.key, Default: limit.stock})
	}
	for _, h := range pullHindrances {
		if visit.setting(h.key) == "true" {
			survey.Hindrances[h.key] = h.effect
		}
	}
	return survey
}

func (c *Client) sampleReply(ctx context.Context, q Queue, from int64) findings.Reply {
	request := &remoting.Command{Code: remoting.PullMessage, Fields: appendPullFields(nil, toolsGroup, everything, from, maxPullMessages, 0)}
	reply, err := c.ask(ctx, q, request)
	if err != nil {
		return findings.Reply{Err: err}
	}
	p := pull{from: from}
	next, err := p.parse(reply)
	if err != nil {
		return findings.Reply{Err: err}
	}
	return findings.Reply{Messages: int(next - from), Bytes: len(reply.Body), Short: next < min(p.held.Max, from+maxPullMessages)}
}
