package rocketmq

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"

	"github.com/sluice/sluice/internal/mq/remoting"
	"github.com/sluice/sluice/internal/observe/findings"
)

// A brokerVisit is a master's answer when it is asked for its settings.
type brokerVisit struct {
	name, address string
	reply         *remoting.Command
}

// setting returns "" if the broker does not tell. Never show them all, since some are secrets.
func (b brokerVisit) setting(key string) string {
	for line := range strings.Lines(string(b.reply.Body)) {
		if value, found := strings.CutPrefix(line, key+"="); found {
			return strings.TrimSpace(value)
		}
	}
	return ""
}

// checkBrokers visits the brokers of the stage's topics. A missing topic would be created on all of them.
func (c *checkup) checkBrokers(ctx context.Context) {
	masters := map[string]string{}
	if len(c.missing) > 0 {
		all, err := c.masters(ctx)
		if err != nil && !errors.Is(err, ErrUnsupported) { // as it is at a proxy
			c.report.Add(findings.Fault, findings.Broker, err.Error(), "start a broker whose namesrvAddr lists these name servers")
		}
		maps.Copy(masters, all)
	}
	for _, r := range c.routes {
		maps.Copy(masters, r.masters)
	}
	var visits []*brokerVisit
	for _, name := range slices.Sorted(maps.Keys(masters)) {
		visits = append(visits, &brokerVisit{name: name, address: masters[name]})
	}
	errs := each(visits, func(b *brokerVisit) (err error) {
		b.reply, err = c.tryAt(ctx, b.address, newRequest(remoting.GetBrokerConfig))
		return err
	})
	for i, b := range visits {
		if c.judgeBroker(*b, errs[i]) {
			c.brokers = append(c.brokers, *b)
		}
	}
}

func (c *checkup) judgeBroker(b brokerVisit, err error) (usable bool) {
	const mend = "check that it runs and that no firewall is in the way, or set brokerIP1 in its broker.conf to an address that can be reached from here " +
		"(behind a proxy, the proxy's remotingAccessAddr)"
	if err != nil {
		c.report.Add(findings.Fault, findings.Broker, fmt.Sprintf("%s advertises %s, which cannot be reached: %v", b.name, b.address, err), mend)
		return false
	}
	if other := b.setting("brokerName"); other != "" && other != b.name {
		c.report.Add(findings.Fault, findings.Broker, fmt.Sprintf("%s advertises %s, but %.100s answers there", b.name, b.address, other), mend)
		return false
	}
	c.report.Pass(findings.Broker, fmt.Sprintf("%s answers at %s", b.name, b.address))
	if words := wordsOf(b.reply); findings.IsLoginRefusal(words) {
		c.report.RefusedLogin(c.config.Credentials.AccessKey, words)
		return false
	}
	return true
}

// pullLimits are the settings that cap a pull's reply, with their defaults. The first two are for recent messages.
var pullLimits = [...]struct {
	key   string
	stock int
}{
	{"maxTransferCountOnMessageInMemory", 32}, {"maxTransferBytesOnMessageInMemory", 256 << 10},
	{"maxTransferCountOnMessageInDisk", 8}, {"maxTransferBytesOnMessageInDisk", 64 << 10},
}

// pullHindrances are switches that are off by default.
var pullHindrances = [...]struct {
	key    string
	level  findings.Level
	effect string
}{
	{"rejectPullConsumerEnable", findings.Fault, "refuses pull consumers"},
	{"coldDataFlowControlEnable", findings.Warning, "may slow a backlog to one message a second for each pull"},
	{"enableNetWorkFlowControl", findings.Warning, "drops replies to a busy connection"},
}

func (b brokerVisit) change(key, value string) string {
	return fmt.Sprintf("`mqadmin updateBrokerConfig -n NAME_SERVER -b %s -k %s -v %s`", b.address, key, value)
}

func (c *checkup) checkPullLimits() {
	for _, b := range c.brokers {
		var values [len(pullLimits)]int
		var raise []string
		for i, limit := range pullLimits {
			values[i], _ = strconv.Atoi(b.setting(limit.key))
			if values[i] < limit.stock {
				raise = append(raise, b.change(limit.key, strconv.Itoa(limit.stock)))
			}
		}
		found := fmt.Sprintf("a pull from %s gives up to %d messages or %d KiB, and from an old backlog %d or %d KiB", b.name, values[0], values[1]>>10, values[2], values[3]>>10)
		switch {
		case b.setting(pullLimits[0].key) == "":
			c.report.Add(findings.Skipped, findings.PullLimits, b.name+" does not show its settings to this account, or at this address",
				"ask its operator for the settings that begin with maxTransfer, if the job is slow")
		case len(raise) > 0:
			c.report.Add(findings.Warning, findings.PullLimits, found+", which is less than by default", "run "+strings.Join(raise, " and "))
		default:
			c.report.Pass(findings.PullLimits, found)
		}
		for _, h := range pullHindrances {
			if b.setting(h.key) == "true" {
				c.report.Add(h.level, findings.PullLimits, fmt.Sprintf("%s has %s=true, and so %s", b.name, h.key, h.effect), "run "+b.change(h.key, "false"))
			}
		}
	}
}
