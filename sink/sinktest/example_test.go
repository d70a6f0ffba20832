package sinktest_test

import (
	"bytes"
	"testing"

	"github.com/sluice/sluice/codec"
	"github.com/sluice/sluice/sink/sinktest"
	"github.com/sluice/sluice/sink/stdout"
)

func Example() {
	var t *testing.T // that of your test function

	sinktest.Run(t, func(t *testing.T) sinktest.Target {
		records := codec.JSON[sinktest.Record]()
		printed := new(bytes.Buffer)
		return sinktest.Target{
			Sink: stdout.NewWriter(printed, records),
			Visible: func() (visible []sinktest.Record) {
				for line := range bytes.Lines(printed.Bytes()) {
					var record sinktest.Record
					if err := records.Decode(line, &record); err != nil {
						t.Fatal(err)
					}
					visible = append(visible, record)
				}
				return visible
			},
		}
	})
}
