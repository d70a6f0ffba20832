package main

import (
	"testing"

	"github.com/alicebob/miniredis/v2"

	"github.com/sluice/sluice/examples/internal/exampletest"
	"github.com/sluice/sluice/internal/testing/testkit"
)

func TestOnTheEmbeddedBroker(t *testing.T) {
	server := miniredis.RunT(t)
	testkit.Must(t, server.Set("customer:7", `{"name":"Ann","tier":"gold"}`))
	t.Setenv("REDIS", server.Addr())

	demo := exampletest.NewDemo(t)
	demo.Topic("purchases", []string{
		`{"id":"a","customer":"7"}`,
		`{"id":"b","cust`,
		`{"id":"c","customer":"8"}`,
	})
	demo.Expect(run,
		`{"purchase":"a","known":true,"name":"Ann","tier":"gold"}`,
		`{"purchase":"c","known":false}`,
	)
	t.Log("dead ->", exampletest.Lines(t, "dead"))
	exampletest.WantSame(t, exampletest.Letters(t, "dead"), []exampletest.Letter{
		{Stage: "purchases", Source: "purchases", Queue: "topic purchases, broker broker-a, queue 0", Offset: 1, Body: `{"id":"b","cust`},
	})
}
