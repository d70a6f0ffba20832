package remoting

import (
	"bytes"
	"encoding/json"
	"errors"
	"maps"
	"strings"
	"testing"
)

func TestBodyWithOddKeys(t *testing.T) {
	got, err := UnmarshalBody[map[string]string]([]byte(`{0:"host:1", -1:"{a:b}", {"queueId":0,"topic":"t}:\""}:"x", "plain":"y"}`))
	want := map[string]string{"0": "host:1", "-1": "{a:b}", `{"queueId":0,"topic":"t}:\""}`: "x", "plain": "y"}
	if err != nil || !maps.Equal(got, want) {
		t.Fatalf("got %q and %v", got, err)
	}
}

func TestMalformedBodies(t *testing.T) {
	tooDeep := strings.Repeat("[", maxBodyDepth+1) + strings.Repeat("]", maxBodyDepth+1)
	for _, body := range []string{"", "{", "{0", `{"a":"`, `{"a":"\`, "{{{", "}", tooDeep} {
		if _, err := UnmarshalBody[json.RawMessage]([]byte(body)); !errors.Is(err, ErrMalformed) {
			t.Errorf("%q: got %v", body, err)
		}
	}
}

func FuzzBody(f *testing.F) {
	f.Add([]byte(`{"a":[1,{"b":"c\"{"}], "d" : {}}`))
	f.Add([]byte(`{0:1,{"a":1}:2}`))
	f.Fuzz(func(t *testing.T, body []byte) {
		if quoted, err := quoteKeys(body); err == nil && json.Valid(body) && !bytes.Equal(quoted, body) {
			t.Fatalf("standard JSON became %q", quoted)
		}
	})
}
