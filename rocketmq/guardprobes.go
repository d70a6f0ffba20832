package rocketmq

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/sluice/sluice/internal/mq/remoting"
)

// A probe is one of the guard's questions, named by what goes unseen if it is refused.
type probe string

const (
	memberProbe  probe = "the group's members"
	typeProbe    probe = "the type of members that are not Sluice's"
	claimProbe   probe = "a Sluice consumer of another type that starts at the same instant"
	pollingProbe probe = "push and simple consumers behind a proxy that are waiting for messages"
	popProbe     probe = "push and simple consumers behind a proxy that are busy"
	brokerProbe  probe = "consumers that are connected to the brokers, or to a proxy that they do not share with this one"
)

const (
	// askAgainAfter spares the brokers a stream of refused requests.
	askAgainAfter = time.Minute
	// A consumer that has nothing to do pops every 20 s, and the trace of a pop stays for 10 minutes.
	recentPop = 30 * time.Second
	// Its last request is held for up to 20 s after a stop, and then counts as a pop.
	popLingers = "up to 60 s"
	unnamedPop = "a push or simple consumer"
)

// try runs a probe. One that is refused is reported as such, and not as an error.
func (g *Guard) try(p probe, run func() error) error {
	g.mu.Lock()
	refused, blind := g.blind[p]
	g.mu.Unlock()
	if blind && time.Since(refused) < askAgainAfter {
		return nil
	}
	err := run()
	if errors.Is(err, ErrDenied) || errors.Is(err, ErrUnsupported) || errors.Is(err, ErrGroupNotFound) {
		g.cannotSee(p, err)
		return nil
	}
	return err
}

// cannotSee says each thing once.
func (g *Guard) cannotSee(p probe, reason error) {
	g.mu.Lock()
	_, said := g.blind[p]
	g.blind[p] = time.Now()
	g.mu.Unlock()
	if !said {
		g.client.config.Logger.Warn("the guard cannot check "+string(p), "group", g.group, "reason", reason)
	}
}

// survey looks for the other kind at one site.
func (g *Guard) survey(ctx context.Context, s site) error {
	if err := g.checkMembers(ctx, s); err != nil {
		return err
	}
	if s.viaProxy {
		g.cannotSee(brokerProbe, errors.New("a proxy passes on no question about them"))
		return nil
	}
	if g.kind == popKind {
		return nil
	}
	// A proxy in cluster mode keeps its consumers out of the brokers' lists, so only their requests show them.
	if err := g.try(pollingProbe, func() error { return g.checkPolling(ctx, s) }); err != nil {
		return err
	}
	return g.try(popProbe, func() error {
		// The broker's setting enableRetryTopicV2 chooses the sign.
		if err := g.checkPops(ctx, s, "_"); err != nil {
			return err
		}
		return g.checkPops(ctx, s, "+")
	})
}

// askAboutPop returns no reply if the broker is too old to have pop.
func (g *Guard) askAboutPop(ctx context.Context, s site, request *remoting.Command) (*remoting.Command, error) {
	reply, err := g.client.call(ctx, linkKey{address: s.address}, request, remoting.NotSupported)
	switch {
	case err != nil || reply.Code == remoting.Success:
		return reply, err
	case reply.Version < version500:
		return nil, nil
	}
	return nil, errorOf(ErrUnsupported, "broker %s does not serve request %d", s.claim.Broker, request.Code)
}

func (g *Guard) checkPolling(ctx context.Context, s site) error {
	topic := s.claim.Topic
	reply, err := g.askAboutPop(ctx, s, newRequest(remoting.PollingInfo, "consumerGroup", g.group, "topic", g.client.qualify(topic), "queueId", "-1"))
	if reply == nil {
		return err
	}
	waiting, err := reply.Fields.Int("pollingNum")
	if err != nil || waiting == 0 {
		return err
	}
	return g.mix(unnamedPop, fmt.Sprintf("broker %s is holding its pop requests for topic %s", s.claim.Broker, topic), popLingers)
}

// A popTrail is where a broker notes a group's pops: as a subscription to the retry topic, whose
// version is the time of the latest. That is a side effect, and no documented interface.
type popTrail struct{ address, retryTopic string }

type popSighting struct {
	version int64
	at      time.Time
}

func (g *Guard) checkPops(ctx context.Context, s site, sign string) error {
	trail := popTrail{s.address, retryPrefix + g.group + sign + g.client.qualify(s.claim.Topic)}
	reply, err := g.askAboutPop(ctx, s, newRequest(remoting.QuerySubscription, "group", g.group, "topic", trail.retryTopic))
	if reply == nil {
		return err
	}
	found, err := remoting.UnmarshalBody[struct{ SubscriptionData subscription }](reply.Body)
	if err != nil {
		return err
	}
	if age := g.sincePop(trail, found.SubscriptionData.SubVersion); age < recentPop {
		return g.mix(unnamedPop, fmt.Sprintf("it popped topic %s at broker %s %v ago", s.claim.Topic, s.claim.Broker, age.Round(time.Second)), popLingers)
	}
	return nil
}

// sincePop trusts the broker's clock only at the first look. After that, a new version is a new pop.
func (g *Guard) sincePop(trail popTrail, version int64) time.Duration {
	g.mu.Lock()
	defer g.mu.Unlock()
	seen, known := g.pops[trail]
	switch at := time.UnixMilli(version); {
	case known && seen.version == version:
	case version == 0, !known && at.Before(time.Now()):
		seen = popSighting{version, at}
	default:
		seen = popSighting{version, time.Now()}
	}
	g.pops[trail] = seen
	return time.Since(seen.at)
}
