package model

import (
	"errors"
	"fmt"
	"regexp"

	"github.com/sluice/sluice/pipelines"
)

// A policy is what a pipeline does with bad records.
type policy string

const (
	noFaults    policy = "no faults"
	skipping    policy = "skipping"
	deadLetters policy = "dead letters"
)

// A fault makes a function refuse one in so many records, the same ones each time. Zero refuses none.
type fault struct{ oneIn, salt int }

func (f fault) String() string {
	if f.oneIn == 0 {
		return "sound"
	}
	return fmt.Sprint("failing 1 in ", f.oneIn)
}

func (p *plan) randomFault() fault {
	if p.policy == noFaults || p.oneIn(3) {
		return fault{}
	}
	return fault{pick(p.dice, 3, 10), p.IntN(1000)}
}

func (f fault) refuses(r record) bool { return f.oneIn > 0 && hash(f.salt, r)%f.oneIn == 0 }

func refusal(r record) string { return fmt.Sprintf("<refused %v>", r) }

// check is for functions that can return an error. Half of its refusals are panics.
func (f fault) check(r record) error {
	if r.N%2 == 0 {
		f.mustPass(r)
	} else if f.refuses(r) {
		return errors.New(refusal(r))
	}
	return nil
}

func (f fault) mustPass(r record) record {
	if f.refuses(r) {
		panic(refusal(r))
	}
	return r
}

// sift returns the items that a fault lets through, and expects a letter for each of the others.
func (p *plan) sift(stage string, f fault, items []item) []item {
	bad, good := divide(items, func(i item) bool { return f.refuses(i.record) })
	for _, i := range bad {
		p.covers(string(p.policy), 1)
		p.expectLetter(stage, i, refusal(i.record))
	}
	return good
}

func (p *plan) expectLetter(stage string, i item, reason string) {
	queue := ""
	if i.source != "" {
		queue = fmt.Sprint("queue ", i.queue)
	}
	p.letters = append(p.letters, letterText(pipelines.DeadLetter{Stage: stage, Error: reason, Source: i.source, Queue: queue, Offset: int64(i.offset)}))
}

const tooLate = "too late"

var refusals = regexp.MustCompile("<refused .*?>|" + tooLate)

func letterText(l pipelines.DeadLetter) string {
	if reason := refusals.FindString(l.Error); reason != "" {
		l.Error = reason
	}
	return fmt.Sprintf("%s: %s from %q, %q, offset %d", l.Stage, l.Error, l.Source, l.Queue, l.Offset)
}
