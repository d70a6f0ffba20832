//go:build integration && !race

package interop

import (
	"errors"
	"fmt"
	"testing"
	"time"

	"github.com/sluice/sluice/checkpoint/memory"
	"github.com/sluice/sluice/internal/testing/lab"
	"github.com/sluice/sluice/internal/testing/testkit"
	"github.com/sluice/sluice/pipelines"
	"github.com/sluice/sluice/rocketmq"
)

// inBothModes runs each case with a proxy of its own, which hides the most, and at full size also with one inside the broker.
func inBothModes[T any](t *testing.T, cases map[string]T, test func(*rig, T)) {
	t.Parallel()
	for _, mode := range []lab.Proxy{lab.ClusterProxy, lab.LocalProxy}[:testkit.Size(1, 2)] {
		options := v5Lab
		options.Proxy = mode
		t.Run(string(mode), func(t *testing.T) {
			testkit.Together(t, cases, func(t *testing.T, c T) { test(newRig(t, options), c) })
		})
	}
}

// wantMix returns the error's text.
func (r *rig) wantMix(err error) string {
	r.Helper()
	mix, ok := errors.AsType[*rocketmq.MixError](err)
	if !ok || mix.Group != r.group {
		r.Fatalf("got %v, want a MixError", err)
	}
	return mix.Error()
}

func (r *rig) wantRefused(newcomer occupant) {
	r.Helper()
	began := time.Now()
	defer time.AfterFunc(10*time.Second, newcomer.Cancel).Stop()
	mix := r.wantMix(newcomer.Wait())
	r.Logf("after %v: %v", time.Since(began).Round(time.Millisecond), mix)
	if read := newcomer.read(); read > 0 {
		r.Errorf("it read %d messages first", read)
	}
}

func TestGuardRefuses(t *testing.T) {
	type starter = func(*rig) occupant
	type pairing struct {
		first     starter
		newcomers []starter
	}
	pulls, pops := []starter{(*rig).ourPull}, []starter{(*rig).ourPush, (*rig).ourSimple}
	inBothModes(t, map[string]pairing{
		"our push": {(*rig).ourPush, pulls}, "our simple": {(*rig).ourSimple, pulls},
		"SDK push": {(*rig).sdkPush, pulls}, "SDK simple": {(*rig).sdkSimple, pulls}, "Java push": {(*rig).javaPush, pulls},
		"our pull": {(*rig).ourPull, append(pops, pulls...)}, "Java pull": {(*rig).javaPull, append(pops, pulls...)},
	}, func(r *rig, p pairing) {
		first := p.first(r)
		r.awaitReading(first)
		for _, start := range p.newcomers {
			r.wantRefused(start(r))
		}
		r.awaitReading(first)
		if first.Pipeline != nil {
			r.must(first.Health().Err)
		} else if len(p.newcomers) == 1 {
			_, err := r.client.NewPullConsumer(r.ctx, rocketmq.PullConfig{Group: r.group, Topics: map[string]rocketmq.Filter{r.queue.Topic: {}}})
			r.Log(r.wantMix(err))
		}
	})
}

func TestGuardLets(t *testing.T) {
	inBothModes(t, map[string]func(*rig){
		"push with simple": func(r *rig) {
			ours, also := r.ourPush(), r.ourSimple()
			r.awaitReading(ours, also, r.sdkSimple())
			late := r.ourSimple()
			r.awaitReading(late)
			r.must(errors.Join(ours.Health().Err, also.Health().Err, late.Health().Err))
		},
		"own workers": func(r *rig) {
			// A new topic, since a name server can miss a change to an old one while others are being made.
			r.queue.Topic += "-wide"
			r.must(r.cluster.CreateTopic(r.ctx, r.queue.Topic, 4))
			store := memory.New()
			one, two := r.pullWith(store), r.pullWith(store)
			r.awaitReading(one, two)
			three := r.pullWith(store)
			r.awaitReading(three)
			r.must(errors.Join(one.Health().Err, two.Health().Err, three.Health().Err))
		},
		"a change of type": changeType,
		"one of two": func(r *rig) {
			group := r.group
			for round := range 10 {
				r.group = fmt.Sprint(group, round)
				oneOfTwoRuns(r)
			}
		},
	}, func(r *rig, test func(*rig)) { test(r) })
}

func changeType(r *rig) {
	first := r.ourPull()
	r.awaitReading(first)
	r.must(first.Stop())
	second := r.ourSimple()
	r.awaitReading(second)
	r.must(second.Stop())
	stopped := time.Now()
	config := rocketmq.PullConfig{Group: r.group, Topics: map[string]rocketmq.Filter{r.queue.Topic: {}}}
	for pace := time.Tick(time.Second); ; <-pace {
		consumer, err := r.client.NewPullConsumer(r.ctx, config)
		if err == nil {
			r.must(consumer.Close())
			break
		}
		r.wantMix(err)
		testkit.WantError(r.T, err, "wait up to 60 s")
		if time.Since(stopped) > time.Minute {
			r.Fatal("the error promises too short a wait")
		}
	}
	r.Log("the group could change back after", time.Since(stopped).Round(time.Second))
	r.awaitReading(r.ourPull())
}

func oneOfTwoRuns(r *rig) {
	pair := []occupant{r.ourPull(), r.ourSimple()}
	var ran int
	for _, c := range pair {
		testkit.Await(r.T, "it runs or is refused", func() bool { return c.Ended() || c.Health().Phase == pipelines.Running })
	}
	for _, c := range pair {
		if err := c.Stop(); err == nil {
			ran++
		} else {
			r.wantMix(err)
		}
	}
	if ran != 1 {
		r.Fatalf("%d ran", ran)
	}
}

func TestGuardShows(t *testing.T) {
	showsIntruder := func(r *rig, job occupant, intrude func() occupant) {
		r.awaitReading(job)
		intrude()
		testkit.Await(r.T, "the job's health fails", func() bool { return job.Health().Err != nil })
		r.Log(r.wantMix(job.Health().Err))
	}
	inBothModes(t, map[string]func(*rig){
		"simple on pull": func(r *rig) {
			job := r.ourPull()
			showsIntruder(r, job, r.sdkSimple)
			r.awaitReading(job)
		},
		"pull on simple": func(r *rig) {
			job := r.ourSimple()
			showsIntruder(r, job, r.javaPull)
			r.awaitReading(job)
		},
		"and stops": func(r *rig) {
			job := r.simpleWith(rocketmq.GuardStop)
			showsIntruder(r, job, r.javaPull)
			r.wantMix(job.Wait())
		},
	}, func(r *rig, test func(*rig)) { test(r) })
}
