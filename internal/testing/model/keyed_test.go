package model

import (
	"fmt"
	"slices"

	"github.com/sluice/sluice/operators"
)

// A keying is the way from a stream into a keyed stage.
type keying struct {
	plan        *plan
	in          *stream
	stage       string
	inTimeOrder bool
	late        *stream // nil without WithLate
	fault       fault   // of the key function
}

func (p *plan) randomKeying(stage, side string) *keying {
	k := &keying{plan: p, in: p.anyStream(), stage: stage}
	if p.oneIn(3) {
		k.late = &stream{name: stage + side + ".late"}
	}
	if p.oneIn(5) {
		k.fault = p.randomFault()
	}
	return k
}

// inFixedOrder is for stages that depend on the order of a key's records.
func (k *keying) inFixedOrder(kind string) *keying {
	k.inTimeOrder = k.in.order == unordered || k.plan.oneIn(4)
	if k.inTimeOrder {
		k.plan.covers(kind+" in time order", len(k.in.items))
	} else {
		k.plan.covers(kind+" in order of arrival", len(k.in.items))
	}
	return k
}

func neverLate(item) bool { return false }

// isOverdue says whether any record is behind its queue.
func (k *keying) isOverdue() bool { return slices.ContainsFunc(k.in.items, item.behindItsQueue) }

// admit returns the items that reach the stage's function, in the order in which they do.
func (k *keying) admit(isLate func(item) bool) []item {
	if k.inTimeOrder {
		isLate = item.behindItsQueue
	}
	late, timely := divide(k.plan.sift(k.stage, k.fault, k.in.items), isLate)
	if k.late != nil {
		k.plan.streams = append(k.plan.streams, k.late)
	}
	k.reportLate(late...)
	if overdue, _ := divide(timely, item.behindItsQueue); len(overdue) > 0 {
		k.plan.covers("overdue records that still count", 1)
	}
	if _, derived := divide(timely, func(i item) bool { return i.source != "" }); len(derived) > 0 {
		k.plan.covers("keyed stage on computed records", 1)
	}
	if k.inTimeOrder {
		return inTimeOrder(timely)
	}
	return timely
}

func (k *keying) reportLate(late ...item) {
	switch {
	case k.late != nil:
		k.late.items = append(k.late.items, late...)
		k.plan.covers("WithLate", len(late))
	case k.plan.dropsLate:
		k.plan.covers("late records dropped", len(late))
	default:
		k.plan.covers("late records under "+string(k.plan.policy), len(late))
		for _, i := range late {
			k.plan.expectLetter(k.stage, i, tooLate)
		}
	}
}

func (k *keying) build(w wiring) operators.Keyed[int, record] {
	keyed := operators.KeyBy(w[k.in], func(r record) int { return k.fault.mustPass(r).Key })
	if k.inTimeOrder {
		keyed = keyed.InTimeOrder()
	}
	if k.late != nil {
		keyed, w[k.late] = keyed.WithLate(k.late.name)
	}
	return keyed
}

func (k *keying) String() string {
	return fmt.Sprintf("%s (key %v, in time order %t, with late %t)", k.in, k.fault, k.inTimeOrder, k.late != nil)
}
