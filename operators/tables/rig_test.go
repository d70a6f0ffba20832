package tables_test

import (
	"reflect"
	"testing"

	"github.com/sluice/sluice/operators/tables"
	"github.com/sluice/sluice/pipelines"
	"github.com/sluice/sluice/pipelines/pipelinetest"
)

type order struct {
	ID, Rev, User int64
	Province      string
	Cents         int64
	Weight        float64
	Gone          bool
}

type user struct {
	ID   int64
	Name string
	Gone bool
}

var (
	orderRows = tables.Rows[int64, order]{Key: func(o order) int64 { return o.ID }, Version: func(o order) int64 { return o.Rev }, Deletes: func(o order) bool { return o.Gone }}
	userRows  = tables.Rows[int64, user]{Key: func(u user) int64 { return u.ID }, Deletes: func(u user) bool { return u.Gone }}
)

func province(o order) string { return o.Province }
func cents(o order) int64     { return o.Cents }

// A rig is a pipeline in the test kit, with a table of orders on two queues.
type rig struct {
	*pipelinetest.Kit
	p      *pipelines.Pipeline
	topic  *pipelinetest.Topic[order]
	orders tables.Table[int64, order]
}

func newRig(t *testing.T, config pipelines.Config) *rig {
	config.Name = "test"
	r := &rig{Kit: pipelinetest.New(t), p: pipelines.New(config)}
	r.topic = pipelinetest.NewTopic[order](r.Kit, 2)
	r.orders = tables.From(pipelines.From(r.p, "messages", r.topic), "orders", orderRows)
	return r
}

func (r *rig) users() (*pipelinetest.Topic[user], tables.Table[int64, user]) {
	topic := pipelinetest.NewTopic[user](r.Kit, 1)
	return topic, tables.From(pipelines.From(r.p, "people", topic), "users", userRows)
}

// start ends the pipeline with a table.
func start[K comparable, V any](r *rig, last tables.Table[K, V]) pipelinetest.Table[K, V] {
	out := pipelinetest.NewTable[K, V](r.Kit)
	tables.To(last, "out", out)
	r.Start(r.p)
	return out
}

func want[T any](t *testing.T, got, wanted T) {
	t.Helper()
	if !reflect.DeepEqual(got, wanted) {
		t.Errorf("got  %+v\nwant %+v", got, wanted)
	}
}
