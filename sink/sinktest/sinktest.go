// Package sinktest is the conformance suite of the [sink.Sink] contract. It plays the engine's
// part, crashes included, and then reads what a user of the output would see.
package sinktest

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"slices"
	"testing"
	"time"

	"github.com/sluice/sluice/sink"
)

// A Record is what the suite writes. Each task numbers its records from 0.
type Record struct {
	Task   string `json:"task"`
	Number int    `json:"number"`
	// Bad marks a record for a target that [Target.Refuses].
	Bad bool `json:"bad,omitempty"`
}

// A Target is a sink with a view of its output.
type Target struct {
	Sink sink.Sink[Record]
	// Visible returns all the records that a reader can see, those of each task in order.
	Visible func() []Record
	// Refuses says that the target is set up to refuse, at the commit, each record that is marked as bad.
	Refuses bool
}

// Run checks a sink against what its Describe promises. Each call of newTarget must give an empty target.
func Run(t *testing.T, newTarget func(t *testing.T) Target) {
	for name, test := range map[string]func(*testing.T, Target){
		"CommitTwice":    commitTwice,
		"NothingToWrite": nothingToWrite,
		"WokenOwner":     wokenOwner,
		"CutOffCommit":   cutOffCommit,
		"WrittenAtOnce":  writtenAtOnce,
		"Refusals":       refusals,
	} {
		t.Run(name, func(t *testing.T) { test(t, newTarget(t)) })
	}
	for seed := range uint64(2) {
		t.Run(fmt.Sprint("CrashAtEveryStep/seed=", seed), func(t *testing.T) { crashAtEveryStep(t, newTarget(t), seed) })
	}
}

func commitTwice(t *testing.T, target Target) {
	task := newJob(t, target).task("only")
	first := task.acquire()
	first.run(first.checkpoint(5, true)...)
	first.run(first.commit)
	task.acquire().finish()
	task.expect(5)
}

func nothingToWrite(t *testing.T, target Target) {
	task := newJob(t, target).task("only")
	owner := task.acquire()
	owner.run(owner.checkpoint(0, false)...)
	owner.finish()
	task.expect(0)
}

// cutOffCommit cancels commits ever later, and has the same owner or the next repeat each.
func cutOffCommit(t *testing.T, target Target) {
	task := newJob(t, target).task("only")
	owner := task.acquire()
	for round := range 10 {
		owner.run(owner.checkpoint(300, true)[:checkpointSteps-1]...)
		ctx, cancel := context.WithTimeout(t.Context(), 50*time.Microsecond<<round)
		_ = owner.writer.Commit(ctx, owner.output) // which may or may not get through
		cancel()
		if round%2 == 0 {
			owner.run(owner.commit)
		} else {
			owner = task.acquire()
		}
	}
	owner.finish()
	task.expect(task.saved.fed)
}

// writtenAtOnce writes as a job with at-least-once delivery does.
func writtenAtOnce(t *testing.T, target Target) {
	task := newJob(t, target).task("only")
	task.isBad = func(number int) bool { return target.Refuses && number == 6 }
	owner := task.acquire()
	if _, ok := owner.writer.(sink.Stager); ok {
		t.Skip("a stager always stages")
	}
	for range 3 {
		owner.run(func() error {
			records, err := owner.encode(4)
			if err != nil {
				return err
			}
			return owner.write(sink.Output{Records: records})
		})
		owner.run(owner.checkpoint(0, false)...)
	}
	owner.finish()
	task.expect(12)
}

// refusals puts bad records first, last, side by side and alone, and repeats their commits in full.
func refusals(t *testing.T, target Target) {
	if !target.Refuses {
		t.Skip("the target refuses nothing")
	}
	task := newJob(t, target).task("only")
	task.isBad = func(number int) bool { return slices.Contains([]int{0, 17, 18, 39, 40, 45}, number) }
	first := task.acquire()
	first.run(first.checkpoint(40, false)...)
	first.run(first.checkpoint(1, false)...)
	first.run(first.checkpoint(10, false)[:checkpointSteps-1]...)
	err := first.writer.Commit(t.Context(), first.output) // The owner dies on hearing of the refusal.
	if _, refused := errors.AsType[sink.Refusals](err); refused && task.job.info.Atomic && slices.Max(task.visible()) > 40 {
		t.Errorf("the sink is Atomic, but a commit that it refused shows: %v", task.visible())
	}
	task.acquire()
	task.acquire().finish()
	task.expect(51)
}

// wokenOwner freezes an owner before each step of a checkpoint, and wakes it under its successor.
func wokenOwner(t *testing.T, target Target) {
	job := newJob(t, target)
	for frozenAt := range checkpointSteps {
		task := job.task(fmt.Sprint("frozen-", frozenAt))
		old := task.acquire()
		old.run(old.checkpoint(3, false)...)
		steps := old.checkpoint(4, frozenAt%2 == 0)
		old.run(steps[:frozenAt]...)

		next := task.acquire()
		next.run(next.checkpoint(2, false)...)
		// The old owner may fail as it likes, but must do no harm.
		for _, step := range slices.Concat(steps[frozenAt:], old.checkpoint(5, true)) {
			if step() != nil {
				break
			}
		}
		_ = old.writer.Close()
		next.run(next.checkpoint(2, false)...)
		next.finish()
		task.expect(task.saved.fed)
	}
}

// crashAtEveryStep abandons owners without closing them, at each step of a checkpoint and of a
// recovery, in an order and with amounts that the seed picks.
func crashAtEveryStep(t *testing.T, target Target, seed uint64) {
	random := rand.New(rand.NewPCG(seed, 0))
	job := newJob(t, target)
	tasks := []*task{job.task("a"), job.task("b/2")}
	for _, lifetime := range random.Perm(2*checkpointSteps + 2) {
		for _, task := range tasks {
			owner := task.open()
			steps := slices.Concat([]step{owner.commit}, owner.checkpoint(random.IntN(8), false), owner.checkpoint(random.IntN(8), random.IntN(3) == 0))
			owner.run(steps[:lifetime]...)
			task.expectNothingUnsaved()
		}
	}
	for _, task := range tasks {
		task.acquire().finish()
		task.expect(task.saved.fed)
	}
}

func (k *task) visible() (numbers []int) {
	for _, record := range k.job.target.Visible() {
		if record.Task == k.name {
			numbers = append(numbers, record.Number)
		}
	}
	return numbers
}

func (k *task) expectNothingUnsaved() {
	k.job.t.Helper()
	if numbers := k.visible(); len(numbers) > 0 && slices.Max(numbers) >= k.saved.fed {
		k.job.t.Fatalf("task %s has saved %d records, but shows %v", k.name, k.saved.fed, numbers)
	}
}

// expect checks that the task shows the good ones of its first count records in order, with repeats only where they are allowed.
func (k *task) expect(count int) {
	k.job.t.Helper()
	goodFrom := func(number int) int {
		for k.isBad(number) {
			number++
		}
		return number
	}
	numbers, next := k.visible(), goodFrom(0)
	for _, number := range numbers {
		if number == next {
			next = goodFrom(next + 1)
		} else if number > next || k.isBad(number) || k.job.info.ExactlyOnce {
			k.job.t.Fatalf("task %s shows record %d where %d is due: %v", k.name, number, next, numbers)
		}
	}
	if next != count {
		k.job.t.Fatalf("task %s shows %v, want records 0 to %d", k.name, numbers, count-1)
	}
}
