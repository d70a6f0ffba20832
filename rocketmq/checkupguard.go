package rocketmq

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/sluice/sluice/internal/mq/clientid"
	"github.com/sluice/sluice/internal/observe/findings"
)

// checkGuard runs the guard's probes but takes no claim, since freeing it would free the running job's too.
// Refused says that the stage may not even read, which explains any probe that is refused.
func (c *checkup) checkGuard(ctx context.Context, refused bool) {
	own, level := pullKind, findings.Fault
	if c.Member.Pop {
		own = popKind
	}
	if c.Member.Unguarded {
		level = findings.Warning
	}
	topic := c.Topics[0].Name
	g := c.newGuard(own, c.qualify(c.Group), []string{topic})
	var sites []site
	for _, b := range c.brokersFor(topic) {
		sites = append(sites, site{Queue{topic, b.name, claimQueue}, b.address, c.viaProxy()})
	}
	if c.Member.AnyJob {
		c.poseAsWorker(ctx, g, sites)
	}
	errs := each(sites, func(s site) error { return g.survey(ctx, s) })
	if i := slices.IndexFunc(errs, isMix); i >= 0 {
		mix, _ := errors.AsType[*MixError](errs[i])
		c.report.Add(level, findings.Guard, fmt.Sprintf("group %s is mixed: it is also used by %s; %s", mix.Group, mix.Member, mix.Evidence), mix.Remedy)
		return
	}
	if errors.Join(errs...) != nil || len(sites) == 0 || len(g.blind) > 0 && refused {
		c.report.Add(findings.Skipped, findings.Guard, fmt.Sprintf("not every broker could be asked who uses group %s", g.group), "mend the other faults and check again")
		return
	}
	c.report.Pass(findings.Guard, fmt.Sprintf("group %s shows no consumer that the job cannot share it with", g.group))
	c.reportBlindSpots(g, topic)
}

// poseAsWorker takes the id of the first job that has a worker in the group.
func (c *checkup) poseAsWorker(ctx context.Context, g *Guard, sites []site) {
	for _, s := range sites {
		r, _ := g.rollAt(ctx, s) // The survey meets the error again.
		for _, id := range r.ids {
			if role := clientid.RoleOf(id); role.IsWorker() && role != clientid.Worker("") {
				c.id = clientid.New(role)
				return
			}
		}
	}
}

func (c *checkup) reportBlindSpots(g *Guard, topic string) {
	if len(g.blind) == 0 {
		return
	}
	var unseen []string
	for _, p := range slices.Sorted(maps.Keys(g.blind)) {
		unseen = append(unseen, string(p))
	}
	mend := "give the job a group that nothing else uses"
	if key := c.config.Credentials.AccessKey; key != "" && !c.viaProxy() {
		// A broker takes the name of a pop's retry topic, in either form, for that of a group.
		name, group := c.qualify(topic), "Group:"+g.group
		mend = findings.Grant(key, "Sub,Get", "Topic:"+name, group, group+"_"+name, group+"+"+name)
	}
	c.report.Add(findings.Warning, findings.Guard, "the guard cannot check "+strings.Join(unseen, ", nor "), mend)
}
