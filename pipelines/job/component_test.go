package job_test

import (
	"errors"
	"os"
	"strings"
	"testing"
	"time"

	"github.com/sluice/sluice/codec"
	"github.com/sluice/sluice/internal/testing/testkit"
	"github.com/sluice/sluice/operators"
	"github.com/sluice/sluice/pipelines"
	"github.com/sluice/sluice/pipelines/job"
	"github.com/sluice/sluice/sink"
	"github.com/sluice/sluice/sink/stdout"
	"github.com/sluice/sluice/source"
	"github.com/sluice/sluice/source/file"
)

type order struct {
	ID uint64 `json:"id"`
	TS int64  `json:"ts"`
}

type (
	shiftSettings struct {
		By time.Duration `key:"by,signed" default:"1s"`
	}
	textSettings struct {
		Text string `key:"text,required"`
	}
)

func ownComponents(out *testkit.Log) []job.Component {
	return []job.Component{
		job.Source("inline", "", func(s textSettings) (source.Source[order], error) {
			return file.Lines(file.Config{Path: "-", Stdin: strings.NewReader(s.Text)}, codec.JSON[order]()), nil
		}),
		job.Step("shift", "", func(s shiftSettings, in pipelines.Stream[codec.Message[order]], stage string) (pipelines.Stream[codec.Message[order]], error) {
			if s.By > time.Hour {
				return in, errors.New("that is too far")
			}
			return operators.Map(in, stage, func(m codec.Message[order]) (codec.Message[order], error) {
				m.Value.TS, m.Tag = m.Value.TS+s.By.Milliseconds(), m.Tag+"shifted"
				return m, nil
			}), nil
		}),
		job.Sink("print", "", func(struct{}) (sink.Sink[map[string]string], error) {
			return stdout.NewWriter(out, codec.JSON[map[string]string]()), nil
		}),
	}
}

func runWith(t *testing.T, text string, components ...job.Component) error {
	t.Chdir(t.TempDir())
	testkit.Must(t, os.WriteFile("job.yaml", []byte(text), 0o600))
	p, err := job.Load("job.yaml", job.Options{Components: components, Logger: new(testkit.Log).Logger()})
	if err != nil {
		return err
	}
	return p.Run(t.Context())
}

const ownJob = `name: own
source:
  inline: {text: '{"id":18446744073709551615,"ts":1700000000000}', event_time: {field: ts}}
steps:
  - shift:
  - shift: {by: -3s}
  - aggregate: {name: n, key: [id, $meta.tag], window: {tumbling: 1s}, fields: {ts: max(ts)}}
  - map: {text: 'join([string(id), tag, string(ts), string(window_start)], " ")'}
sink: {print: {}}
`

func TestOwnComponentsWorkBesideTheBuiltInOnes(t *testing.T) {
	var out testkit.Log
	testkit.Must(t, runWith(t, ownJob, ownComponents(&out)...))
	if want := `{"text":"18446744073709551615 shiftedshifted 1699999998000 2023-11-14T22:13:20Z"}` + "\n"; out.String() != want {
		t.Errorf("got %s", out.String())
	}
}

func TestFaultsInOwnComponents(t *testing.T) {
	own := ownComponents(nil)
	swap := func(old, with string) string { return strings.Replace(ownJob, old, with, 1) }
	testkit.WantError(t, runWith(t, swap("-3s", "2h"), own...), "job.yaml:6:5: shift: that is too far")
	testkit.WantError(t, runWith(t, swap("{text: '{", "{txt: '{"), own...), `inline has no key "txt"; did you mean text?`)
	testkit.WantError(t, runWith(t, swap("print", "kafka"), own...), `no key "kafka"`, "stdout, rocketmq, print")
	testkit.WantError(t, runWith(t, ownJob, append(own, own[0])...), `"inline" is taken`)
	untagged := job.Sink("untagged", "", func(order) (sink.Sink[order], error) { return nil, nil })
	testkit.WantError(t, runWith(t, ownJob, untagged), "the field ID must be exported and have a tag")
}
