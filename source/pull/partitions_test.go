package pull_test

import (
	"regexp"
	"testing"
	"time"

	"github.com/sluice/sluice/internal/engine"
	"github.com/sluice/sluice/internal/engine/admin"
	"github.com/sluice/sluice/internal/observe/findings"
	"github.com/sluice/sluice/internal/testing/testkit"
	"github.com/sluice/sluice/pipelines"
	"github.com/sluice/sluice/rocketmq"
	"github.com/sluice/sluice/rocketmq/rocketmqtest"
)

// restore replaces the job with its own savepoint.
func (f *fixture) restore() error {
	point, err := f.shuffling().Savepoint(f.t.Context())
	testkit.Must(f.t, err)
	return f.shuffling().Restore(f.t.Context(), point, pipelines.RestoreOptions{Replace: true})
}

// runOn runs a job with no end until so many rows are out, and checks how many queues it reads.
func (f *fixture) runOn(rows, queues int) {
	f.t.Helper()
	p := f.shuffling()
	run := testkit.Start(f.t, p.Run)
	testkit.Await(f.t, "the rows arrive", func() bool {
		return run.Ended() || len(f.out.Rows()) >= rows && len(p.Health().Queues) == queues
	})
	testkit.Must(f.t, run.Stop())
	f.want(span(0, rows))
}

func (f *fixture) wantFinding(level findings.Level, pattern string) {
	f.t.Helper()
	spec, err := engine.CoreOf(f.shuffling()).Spec()
	testkit.Must(f.t, err)
	all := admin.Doctor(f.t.Context(), spec, time.Minute)
	for _, finding := range all {
		if finding.Level == level && regexp.MustCompile(pattern).MatchString(finding.Found+" "+finding.Mend) {
			return
		}
	}
	f.t.Fatalf("no %s matches %q in %+v", level, pattern, all)
}

func TestARestoreWidensTheShuffleTopic(t *testing.T) {
	f := setUp(t, 1, rocketmqtest.Config{Brokers: 2})
	f.source.StopAtEnd = false
	f.job.IdleAfter = 50 * time.Millisecond // for the empty queue of the second broker
	f.add(0, 0, 100)
	f.runOn(99, 2+16)
	f.job.ShufflePartitions = 128
	f.wantFinding(findings.Fault, "was 16 and is now 128 .* savepoint")
	f.wantFinding(findings.Warning, "has 32 queues.* -r 128 -w 128")
	testkit.Must(t, f.restore())
	f.add(0, 100, 200)
	f.runOn(199, 2+128)
}

func TestAJobThatMayNotWidenItsShuffleTopic(t *testing.T) {
	f := setUp(t, 1, rocketmqtest.Config{Brokers: 2, Users: map[string]string{"me": "secret"}, Restricted: []string{"me"}, ManualTopics: true})
	f.source.Credentials, f.source.StopAtEnd = rocketmq.Credentials{AccessKey: "me", SecretKey: "secret"}, false
	f.job.IdleAfter = 50 * time.Millisecond // for the empty queue of the second broker
	f.add(0, 0, 100)
	f.job.ShufflePartitions = 64
	f.wantFinding(findings.Fault, "-r 64 -w 64")
	err := f.shuffling().Run(t.Context())
	testkit.WantError(t, err, "-r 64 -w 64")
	f.cluster.CreateTopic(regexp.MustCompile(`-t (\S+)`).FindStringSubmatch(err.Error())[1], 3)

	f.job.ShufflePartitions = 0
	f.runOn(99, 2+6)
	f.job.ShufflePartitions = 7
	testkit.WantError(t, f.restore(), "a queue for each partition", "-r 7 -w 7")
	f.job.ShufflePartitions = 0
	f.runOn(99, 2+6)

	f.job.ShufflePartitions = 5
	testkit.Must(t, f.restore())
	f.add(0, 100, 200)
	f.runOn(199, 2+5)
	if !f.log.Has("too few spares") {
		t.Error("the job did not warn that it lacks spare queues")
	}
}
