package rows_test

import (
	"fmt"
	"slices"
	"testing"

	"github.com/sluice/sluice/internal/rows"
	"github.com/sluice/sluice/internal/testing/testkit"
)

func TestAWideRowHasEachFieldOnceWhereItFirstStood(t *testing.T) {
	var middle string
	for i := range 40 {
		middle += fmt.Sprintf(`,"f%d":0`, i)
	}
	row, err := keeping(rows.Column{Name: "a", Type: rows.TypeOf(rows.Int)}).FromJSON(`{"a":"1"` + middle + `,"z":1,"a":"2","z":2}`)
	written, _ := row.MarshalJSON()
	wantOutcome(t, "the row", string(written), err, `{"a":2`+middle+`,"z":2}`)
}

func TestRowsOfOtherSchemasAreAdopted(t *testing.T) {
	layout, lines := rows.NewLayout(rows.Textual, nil)
	layout.KeepBody()
	_, changed := edited(t, keeping())
	unchanged, _ := keeping().FromJSON(`{"z":"7"}`)
	for want, other := range map[string]rows.Row{`{"z":7}`: unchanged, `{"z":1.50,"b":"new","a":{"x":0,"y":1e2}}`: changed, `{"body":"x"}`: lines.FromBody([]byte("x"))} {
		row, err := keeping(rows.Column{Name: "z", Type: rows.TypeOf(rows.Decimal)}).Adopt(other)
		written, _ := row.AppendJSON(nil)
		wantOutcome(t, "the row", string(written), err, want)
	}
}

func TestAFieldThatNoRowHasIsReportedOnce(t *testing.T) {
	for _, count := range []int{1, 1500} {
		var unseen []string
		layout, schema := rows.NewLayout(rows.Structured, nil)
		layout.OnUnseen = func(names []string) { unseen = append(unseen, names...) }
		schema.Resolve([]string{"order", "id"})
		schema.Resolve([]string{"lost"})
		for range count {
			_, err := schema.FromJSON(`{"order":{}}`)
			testkit.Must(t, err)
		}
		layout.StopWatching()
		if !slices.Equal(unseen, []string{"lost"}) {
			t.Errorf("after %d rows got %q", count, unseen)
		}
	}
}

func TestKeysOfEveryKind(t *testing.T) {
	const want = `[null,true,-7,19.9,0,100,12345678901234567890.5,"茶",[],{"a":null,"b":[{}]},null,7,0.1,"/w==","1969-07-21T02:56:15.000000001Z","1969-07-20","-1s"]`
	if key := rows.KeyOf(rows.OfList(everyKind(t))); key.Text != want || jsonOf(key.Value()) != want {
		t.Errorf("got %v", key)
	}
	if rows.KeyOf(rows.OfText("7")) == rows.KeyOf(rows.OfInt(7)) {
		t.Error("a number and its text have one key")
	}
}
