package pull_test

import (
	"cmp"
	"fmt"
	"slices"
	"testing"
	"time"

	"github.com/sluice/sluice/codec"
	"github.com/sluice/sluice/internal/testing/fakes"
	"github.com/sluice/sluice/internal/testing/testkit"
	"github.com/sluice/sluice/operators"
	"github.com/sluice/sluice/pipelines"
	"github.com/sluice/sluice/rocketmq/rocketmqtest"
	"github.com/sluice/sluice/source/pull"
)

func TestDeadLettersKeepTheOriginalBytesWhicheverStageFails(t *testing.T) {
	for _, shuffle := range []pipelines.Shuffle{pipelines.InMemory, pipelines.ViaTopic} {
		t.Run(string(shuffle), func(t *testing.T) {
			f := setUp(t, 1, rocketmqtest.Config{})
			f.job.Shuffle = shuffle
			all := messages(0, 99)
			all[0].Body, all[1].Body, all[98].Body = []byte("{\xff"), []byte(`"seven"`), []byte("[")
			all[10].Damage = rocketmqtest.BadChecksum
			all[20].Body, all[30].Body, all[40].Body = []byte(" 20"), []byte("30\n"), []byte("\t40 ")
			f.broker.Append("numbers", 0, all...)

			failAt := func(n, bad int) error {
				if n == bad {
					return fmt.Errorf("no %d", n)
				}
				return nil
			}
			var letters fakes.Table[pipelines.DeadLetter]
			p := pipelines.New(f.job)
			pipelines.DeadLetters(p, "dead", letters.Via(nil))
			numbers := pipelines.From(p, "in", pull.New(f.source, codec.JSON[int]()),
				pipelines.EventTime(func(n int) (time.Time, error) { return time.UnixMilli(int64(n + 1)), failAt(n, 20) }, 0))
			numbers = operators.Map(numbers, "map", func(n int) (int, error) { return n, failAt(n, 30) })
			numbers = operators.Process(operators.KeyBy(numbers, func(n int) int { return n % 3 }).InTimeOrder(), "keyed", operators.Handler[int, int, int]{
				OnRecord: func(c *operators.Context[int, int], n int) error {
					c.Emit(n)
					return failAt(n, 40)
				},
			})
			pipelines.To(numbers, "out", f.out.Via(nil))
			testkit.Must(t, p.Run(t.Context()))

			f.want(span(2, 10), span(11, 20), span(21, 30), span(31, 40), span(41, 98))
			var got []string
			for _, l := range slices.SortedFunc(slices.Values(letters.Rows()), func(a, b pipelines.DeadLetter) int { return cmp.Compare(a.Offset, b.Offset) }) {
				got = append(got, fmt.Sprintf("%d %s %q%s", l.Offset, l.Stage, l.Body, l.Record))
				if l.Source != "in" || l.Queue != "topic numbers, broker broker-a, queue 0" || l.QueueID != "broker-a/0" || l.Error == "" {
					t.Errorf("the letter %+v lacks its origin or error", l)
				}
			}
			want := []string{`0 in "{\xff"`, `1 in "\"seven\""`, `10 in ""`, `20 in " 20"`, `30 map "30\n"30`, `40 keyed "\t40 "40`, `98 in "["`}
			if !slices.Equal(got, want) || p.Health().Failed != 7 {
				t.Errorf("got %q and %d failures, want %q", got, p.Health().Failed, want)
			}
		})
	}
}
