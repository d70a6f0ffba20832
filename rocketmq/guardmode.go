package rocketmq

import "fmt"

// A GuardMode says how a consumer keeps pull consumers and push or simple ones out of one group.
// Unless the guard is off, a consumer that would join the other kind is refused.
type GuardMode string

// The modes differ in what a running consumer does when the other kind intrudes.
const (
	// GuardReport, the default, goes on consuming and reports the intruder.
	GuardReport GuardMode = "report"
	// GuardStop ends the consumer with an error.
	GuardStop GuardMode = "stop"
	// GuardOff checks nothing.
	GuardOff GuardMode = "off"
)

// Validate refuses anything but the three modes and the empty default.
func (m GuardMode) Validate() error {
	switch m {
	case "", GuardReport, GuardStop, GuardOff:
		return nil
	}
	return errorOf(ErrInvalid, "the guard's mode is %.40q; use %s, %s or %s", m, GuardReport, GuardStop, GuardOff)
}

// A MixError reports a consumer that must not share a group with this one.
type MixError struct {
	Group string
	// Member is the other consumer's client id, or a description where the brokers do not give it.
	Member string
	// Evidence is what the guard saw, and Remedy is the way out.
	Evidence, Remedy string
}

func (e *MixError) Error() string {
	return fmt.Sprintf("group %s is used by %s, which cannot share it with this consumer: %s; %s", e.Group, e.Member, e.Evidence, e.Remedy)
}

// mix takes how long the evidence can outlast the member.
func (g *Guard) mix(member, evidence, lingers string) *MixError {
	remedy := "use another group, or stop that consumer"
	if lingers != "" {
		remedy += " and wait " + lingers
	}
	return &MixError{Group: g.group, Member: member, Evidence: evidence, Remedy: remedy}
}
