package rocketmq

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
