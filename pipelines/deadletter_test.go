package pipelines_test

import (
	"reflect"
	"testing"

	"github.com/sluice/sluice/codec"
	"github.com/sluice/sluice/internal/testing/testkit"
	"github.com/sluice/sluice/pipelines"
)

func TestALetterKeepsItsBodyThroughJSON(t *testing.T) {
	const front = `{"stage":"parse","error":"no","source":"in","queue":"q","queue_id":"a/0","offset":3,"record":"",`
	letters := codec.JSON[pipelines.DeadLetter]()
	for want, body := range map[string][]byte{
		`"body":"abcd","body_base64":null}`: []byte("abcd"), // text that is also base64
		`"body":"","body_base64":null}`:     {},
		`"body":null,"body_base64":"/w=="}`: {0xff},
		`"body":null,"body_base64":null}`:   nil,
	} {
		sent := pipelines.DeadLetter{Stage: "parse", Error: "no", Source: "in", Queue: "q", QueueID: "a/0", Offset: 3, Body: body}
		text, err := letters.Encode(nil, sent)
		testkit.Must(t, err)
		var got pipelines.DeadLetter
		testkit.Must(t, letters.Decode(text, &got))
		if string(text) != front+want || !reflect.DeepEqual(got, sent) {
			t.Errorf("got %s and from it %+v, want %s", text, got, front+want)
		}
	}
}
