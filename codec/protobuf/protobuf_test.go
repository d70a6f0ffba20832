package protobuf_test

import (
	"bytes"
	"fmt"
	"runtime"
	"testing"

	"google.golang.org/protobuf/encoding/protowire"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/types/known/anypb"
	"google.golang.org/protobuf/types/known/structpb"
	"google.golang.org/protobuf/types/known/timestamppb"
	"google.golang.org/protobuf/types/known/wrapperspb"

	"github.com/sluice/sluice/codec/protobuf"
	"github.com/sluice/sluice/internal/testing/testkit"
)

func ExampleNew() {
	times := protobuf.New[*timestamppb.Timestamp]()
	var placed *timestamppb.Timestamp
	err := times.Decode([]byte{0x08, 0x80, 0xe2, 0xcf, 0xaa, 0x06}, &placed)
	fmt.Println(placed.AsTime(), err)
	// Output: 2023-11-14 22:13:20 +0000 UTC <nil>
}

func TestEncodeAppendsAndDecodeCopies(t *testing.T) {
	c := protobuf.New[*anypb.Any]()
	testkit.Together(t, map[string]string{"a": "Zürich", "b": "已付", "c": ""}, func(t *testing.T, text string) {
		want := &anypb.Any{TypeUrl: text, Value: []byte(text)}
		want.ProtoReflect().SetUnknown([]byte("\x7a\x03new"))
		data, err := c.Encode([]byte("head"), want)
		testkit.Must(t, err)
		body, appended := bytes.CutPrefix(data, []byte("head"))
		var got *anypb.Any
		testkit.Must(t, c.Decode(body, &got))
		clear(data)
		if !appended || !proto.Equal(got, want) {
			t.Errorf("got %v, want %v; appended: %v", got, want, appended)
		}
	})
}

func TestAFailedEncodeAppendsNothing(t *testing.T) {
	data, err := protobuf.New[*wrapperspb.StringValue]().Encode([]byte("head"), wrapperspb.String("\xff"))
	testkit.WantError(t, err, "UTF-8")
	if string(data) != "head" {
		t.Errorf("got %q", data)
	}
}

// nested returns a list within lists, as twice that many messages.
func nested(t *testing.T, lists int) []byte {
	value := structpb.NewListValue(&structpb.ListValue{})
	for range lists - 1 {
		value = structpb.NewListValue(&structpb.ListValue{Values: []*structpb.Value{value}})
	}
	data, err := proto.Marshal(value)
	testkit.Must(t, err)
	return data
}

func TestBadBodiesAreRefusedInLittleMemory(t *testing.T) {
	c := protobuf.New[*structpb.Value]()
	testkit.Must(t, c.Decode(nested(t, 500), new(*structpb.Value)))
	const whole = "\x1a\x04paid"
	testkit.Must(t, c.Decode([]byte(whole), new(*structpb.Value)))
	bodies := map[string][]byte{
		"a trailing zero": []byte(whole + "\x00"),
		"a trailing tag":  []byte(whole + "\x78"),
		"a huge string":   protowire.AppendVarint([]byte{0x1a}, 1<<30),
		"a huge map":      protowire.AppendVarint([]byte{0x2a}, 1<<30),
		"a huge list":     protowire.AppendVarint([]byte{0x32}, 1<<62),
		"deep messages":   nested(t, 501),
		"deep groups":     append(bytes.Repeat([]byte{0x7b}, 10_100), bytes.Repeat([]byte{0x7c}, 10_100)...),
	}
	for n := 1; n < len(whole); n++ {
		bodies[fmt.Sprint("cut at ", n)] = []byte(whole[:n])
	}
	for name, body := range bodies {
		t.Run(name, func(t *testing.T) {
			var before, after runtime.MemStats
			var got *structpb.Value
			runtime.ReadMemStats(&before)
			err := c.Decode(body, &got)
			runtime.ReadMemStats(&after)
			testkit.WantError(t, err, "not a valid google.protobuf.Value")
			if used := after.TotalAlloc - before.TotalAlloc; got != nil || used > 1<<20 {
				t.Errorf("got %v in %d bytes", got, used)
			}
		})
	}
}
