package nexmark

import (
	"log/slog"
	"testing"

	"github.com/sluice/sluice/checkpoint/memory"
	"github.com/sluice/sluice/pipelines"
)

// flink holds what Flink 2.3 gives for 2,000,000 events.
var flink = map[string]Answer{
	"q0":  {1840000, 18133035390708363555},
	"q2":  {15427, 14543774918015991528},
	"q3":  {12558, 10164843518657832502},
	"q5":  {107, 7161281476745719748},
	"q7":  {23, 4299423040790392684},
	"q8":  {16662, 7285785205874941417},
	"q11": {66868, 11693797589931361722},
}

func TestTheAnswersAreFlinks(t *testing.T) {
	for _, query := range Queries {
		t.Run(query, func(t *testing.T) {
			config := pipelines.Config{Name: query, Store: memory.New(), Logger: slog.New(slog.DiscardHandler)}
			if got, err := Run(t.Context(), config, query, 2_000_000); err != nil || got != flink[query] {
				t.Errorf("got %v, %v, want %v", got, err, flink[query])
			}
		})
	}
}
