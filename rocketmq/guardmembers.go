package rocketmq

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/sluice/sluice/internal/mq/clientid"
	"github.com/sluice/sluice/internal/mq/remoting"
)

const (
	pushType = "CONSUME_PASSIVELY"
	// typeTimeout is short, because a broker waits 10 s for a member that does not answer.
	typeTimeout = 700 * time.Millisecond
	// A member behind a proxy is not dropped with its connection.
	grpcLingers = "up to 2 minutes if it was killed"
)

// grpcID is how the 5.x SDKs make their ids: host@pid@index@time.
var grpcID = regexp.MustCompile(`^[^@]*@\d+@\d+@[0-9a-z]+$`)

// A member is what is known of one client id.
type member struct {
	kind              kind // "" if unknown
	evidence, lingers string
	asked             time.Time
}

// A roll is one broker's list of a group's members.
type roll struct {
	ids []string
	// pushed says that the latest heartbeat, of whichever member, was a push consumer's.
	pushed bool
}

func (g *Guard) checkMembers(ctx context.Context, s site) error {
	r, err := g.rollAt(ctx, s)
	if err != nil {
		return err
	}
	self := clientid.RoleOf(g.client.id)
	r.ids = slices.DeleteFunc(r.ids, func(id string) bool { return id == g.client.id || self.Admits(clientid.RoleOf(id)) })
	slices.Sort(r.ids)
	return cmp.Or(each(r.ids, func(id string) error {
		m := g.identify(ctx, s, id)
		if m.kind == "" && r.pushed {
			m = member{kind: popKind, evidence: "the group is registered for push", lingers: grpcLingers}
		}
		listed := "broker " + s.claim.Broker + " lists it"
		switch name := fmt.Sprintf("%.200q", id); {
		case m.kind != "" && m.kind != g.kind:
			return g.mix(name, listed+", and "+m.evidence, m.lingers)
		case self.IsWorker():
			return g.mix(name, listed+", and it is not a worker of this job with this checkpoint store, so both would read every queue", "")
		case clientid.RoleOf(id).IsWorker():
			return g.mix(name, listed+", and its id is that of a pipeline's worker, which reads its queues whoever else is there", "")
		case m.kind == "" && ctx.Err() == nil:
			g.cannotSee(typeProbe, fmt.Errorf("%s: %s", name, m.evidence))
		}
		return nil
	})...)
}

func (g *Guard) rollAt(ctx context.Context, s site) (r roll, err error) {
	request := newRequest(remoting.GetConsumerConns, "consumerGroup", g.group)
	reply, err := g.client.call(ctx, linkKey{address: s.address}, request, remoting.ConsumerNotOnline)
	if errors.Is(err, ErrDenied) {
		// The bare list needs no more than the right to consume.
		err = g.try(memberProbe, func() (err error) {
			r.ids, err = g.client.membersAt(ctx, s.address, g.group)
			return err
		})
		return r, err
	}
	if err != nil || reply.Code == remoting.ConsumerNotOnline {
		return r, err
	}
	group, err := remoting.UnmarshalBody[struct {
		ConnectionSet []struct{ ClientID string }
		ConsumeType   string
	}](reply.Body)
	for _, connection := range group.ConnectionSet {
		r.ids = append(r.ids, connection.ClientID)
	}
	r.pushed = group.ConsumeType == pushType
	return r, err
}

// identify goes by a member's id where that tells, and otherwise asks the member through the broker.
func (g *Guard) identify(ctx context.Context, s site, id string) member {
	switch role := clientid.RoleOf(id); {
	case role == clientid.Pop:
		return member{kind: popKind, evidence: "its id is that of a push or simple source of Sluice", lingers: grpcLingers}
	case role != "":
		return member{kind: pullKind, evidence: "its id is that of a pull consumer of Sluice"}
	case grpcID.MatchString(id):
		return member{kind: popKind, evidence: "its id is that of a 5.x push or simple consumer", lingers: grpcLingers}
	}
	g.mu.Lock()
	maps.DeleteFunc(g.members, func(_ string, m member) bool { return time.Since(m.asked) > askAgainAfter })
	m, known := g.members[id]
	g.mu.Unlock()
	if known {
		return m
	}
	switch declared, err := g.askType(ctx, s, id); {
	case declared == consumeType:
		m = member{kind: pullKind, evidence: "it says that it is a pull consumer"}
	case declared == pushType:
		m = member{kind: popKind, evidence: "it says that it is a push consumer"}
	case strings.HasSuffix(id, "@STREAM"):
		m = member{kind: pullKind, evidence: "its id is that of a lite pull consumer"}
	case err != nil:
		m.evidence = err.Error()
	default:
		m.evidence = fmt.Sprintf("it gives its type as %.40q", declared)
	}
	m.asked = time.Now()
	g.mu.Lock()
	defer g.mu.Unlock()
	g.members[id] = m
	return m
}

func (g *Guard) askType(ctx context.Context, s site, id string) (string, error) {
	ctx, cancel := context.WithTimeout(ctx, typeTimeout)
	defer cancel()
	request := newRequest(remoting.GetConsumerRunningInfo, "consumerGroup", g.group, "clientId", id, "jstackEnable", "false")
	reply, err := g.client.call(ctx, linkKey{address: s.address}, request)
	if err != nil {
		return "", err
	}
	info, err := remoting.UnmarshalBody[struct {
		Properties struct {
			Type string `json:"PROP_CONSUME_TYPE"`
		}
	}](reply.Body)
	return info.Properties.Type, err
}
