package pipelinetest

import (
	"errors"
	"io"
	"math/big"
	"net/netip"
	"reflect"
	"testing"
	"time"

	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/types/known/wrapperspb"

	"github.com/sluice/sluice/operators"
	"github.com/sluice/sluice/pipelines"
)

func TestACrashReplaysWhatWasPushedAndNotWhatAStageMadeOfIt(t *testing.T) {
	type order struct{ cents int }
	kit, p := New(t), pipelines.New(pipelines.Config{Name: "double"})
	in, out := NewTopic[*order](kit, 1), NewSink[*order](kit)
	pipelines.To(operators.Map(pipelines.From(p, "in", in), "double", func(o *order) (*order, error) {
		o.cents *= 2
		return o, nil
	}), "out", out)
	kit.Start(p)
	pushed := &order{100}
	in.Push(0, pushed)
	pushed.cents++ // The test may use its value again.
	kit.Crash()
	kit.Crash()
	if got := out.Records(); len(got) != 1 || got[0].cents != 200 || pushed.cents != 101 {
		t.Errorf("got %+v from %+v, want 200", got[0], pushed)
	}
}

func TestACloneSharesNothingThatCanChange(t *testing.T) {
	type node struct {
		self    *node
		list    []*int
		byName  map[string][]int
		boxed   any
		big     *big.Int
		message *wrapperspb.Int64Value
		at      time.Time
		err     error
		ip      netip.Addr
	}
	build := func() *node {
		n := &node{list: []*int{new(1), nil}, byName: map[string][]int{"a": {1}}, boxed: [1]*int{new(1)}, big: big.NewInt(1), at: time.Unix(1, 0), err: io.EOF, ip: netip.IPv6Loopback()}
		n.self = n
		return n
	}
	original, want := build(), build()
	original.message = wrapperspb.Int64(1)
	copied := clone(original)
	*original.list[0], original.byName["a"][0], *original.boxed.([1]*int)[0], original.message.Value = 2, 2, 2, 2
	original.big.SetInt64(2)
	if !proto.Equal(copied.message, wrapperspb.Int64(1)) {
		t.Errorf("got the message %v", copied.message)
	}
	copied.message = nil
	if !reflect.DeepEqual(copied, want) || copied.self != copied || copied.ip != want.ip || copied.at.Location() != time.Local || !errors.Is(copied.err, io.EOF) {
		t.Errorf("got %+v, want %+v", copied, want)
	}
}
