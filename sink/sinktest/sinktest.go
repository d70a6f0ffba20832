// Package sinktest is the conformance suite of the [sink.Sink] contract. It plays the engine's
// part, crashes included, and then reads what a user of the output would see.
package sinktest

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/sluice/sluice/sink"
)

// A Record is what the suite writes. Each task numbers its records from 0.
type Record struct {
	Task   string `json:"task"`
	Number int    `json:"number"`
}

// A Target is a sink with a view of its output.
type Target struct {
	Sink sink.Sink[Record]
	// Visible returns all the records that a reader can see, those of each task in order.
	Visible func() []Record
}

// Run checks a sink against what its Describe promises. Each call of newTarget must give an empty target.
func Run(t *testing.T, newTarget func(t *testing.T) Target) {
	for name, test := range map[string]func(*testing.T, Target){
		"CommitTwice":    commitTwice,
		"NothingToWrite": nothingToWrite,
		"WokenOwner":     wokenOwner,
	} {
		t.Run(name, func(t *testing.T) { test(t, newTarget(t)) })
	}
	for seed := range uint64(4) {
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

// expect checks that the task shows its first count records in order, with repeats only where they are allowed.
func (k *task) expect(count int) {
	k.job.t.Helper()
	numbers, next := k.visible(), 0
	for _, number := range numbers {
		if number == next {
			next++
		} else if number > next || k.job.info.ExactlyOnce {
			k.job.t.Fatalf("task %s shows record %d where %d is due: %v", k.name, number, next, numbers)
		}
	}
	if next != count {
		k.job.t.Fatalf("task %s shows %v, want records 0 to %d", k.name, numbers, count-1)
	}
}
