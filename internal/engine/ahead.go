package engine

import (
	"fmt"
	"time"

	"github.com/sluice/sluice/internal/flow"
)

// clockSlack allows for a worker whose clock is a little behind the broker's.
const clockSlack = 10 * time.Second

// aheadOfClock reports a watermark that makes records late as soon as they are sent.
func aheadOfClock(watermark int64) error {
	if watermark <= time.Now().Add(clockSlack).UnixMilli() {
		return nil
	}
	at := time.UnixMilli(watermark)
	return fmt.Errorf("the saved watermark, %s, is %v ahead of this worker's clock, so records are late until then; "+
		"unless that clock is wrong, a record from the future has moved it: stop the job and run sluice reset FILE --to TIME --state drop, "+
		"with a time before that record was sent", at.UTC().Format(time.RFC3339), time.Until(at).Round(time.Second))
}

// checkWatermarks shows in health and the log if the restored task is ahead of the clock.
func (a *attempt) checkWatermarks() {
	highest := flow.MinWatermark
	for _, watermark := range a.record.Watermarks {
		if watermark != flow.MaxWatermark {
			highest = max(highest, watermark)
		}
	}
	for _, l := range a.lanes.all {
		watermark, _ := l.SourceWatermark()
		highest = max(highest, watermark)
	}
	if err := aheadOfClock(highest); err != nil {
		a.monitor.savedWatermark.Store(highest)
		a.Log.Error("event time is ahead of the clock", "task", a.name, "error", err)
	}
}
