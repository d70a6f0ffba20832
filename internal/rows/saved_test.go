package rows_test

import (
	"bytes"
	"reflect"
	"testing"
	"time"

	"github.com/sluice/sluice/codec"
	"github.com/sluice/sluice/internal/rows"
	"github.com/sluice/sluice/internal/testing/testkit"
)

func everyKind(t testing.TB) []rows.Value {
	at := time.Date(1969, 7, 20, 22, 56, 15, 1, newYork)
	return append(parse(t, `[null,true,-7,19.90,-0.0,1E2,12345678901234567890.5,"茶",[],{"b":[{}],"a":null}]`).Items(),
		rows.Value{}, rows.OfDecimal(7, 0), rows.OfFloat(0.1), rows.OfBytes("\xff"), rows.OfTime(at), rows.OfDate(at), rows.OfDuration(-time.Second))
}

func checkSaved(t *testing.T, v rows.Value) []byte {
	var back rows.Value
	data, _ := v.MarshalBinary()
	testkit.Must(t, back.UnmarshalBinary(data))
	if back.Kind() != v.Kind() || back.IsMissing() != v.IsMissing() || jsonOf(back) != jsonOf(v) || !rows.Equal(back, v) {
		t.Errorf("%s comes back as %s", jsonOf(v), jsonOf(back))
	}
	return data
}

func TestValuesComeBackFromTheirSavedForm(t *testing.T) {
	for _, v := range append(everyKind(t), rows.OfList(everyKind(t))) {
		data := checkSaved(t, v)
		for end := range data {
			if new(rows.Value).UnmarshalBinary(data[:end]) == nil {
				t.Errorf("%s is read from %d of its %d bytes", v, end, len(data))
			}
		}
	}
	testkit.WantError(t, new(rows.Value).UnmarshalBinary(bytes.Repeat([]byte{7, 1}, 20_000)), "damaged")
}

// edited sets b and removes c.
func edited(t testing.TB, schema *rows.Schema) (*rows.Schema, rows.Row) {
	after, slots := schema.With(rows.Column{Name: "b"})
	after = after.Without([]string{"c"})
	row, err := schema.FromJSON(`{"z":"1.50", "b":1, "c":2, "a":{"y":1e2,"x":0}}`)
	testkit.Must(t, err)
	row = after.Copy(row)
	row.Values[slots[0]] = rows.OfText("new")
	row.Metadata = &codec.Metadata{ID: "id", Broker: "b", Queue: 1, Offset: 2, Keys: []string{"k"}, Born: time.UnixMilli(5).UTC(), Properties: map[string]string{"p": "q"}}
	return after, row
}

func TestRecordsComeBackEvenInAChangedJob(t *testing.T) {
	same, row := edited(t, keeping(rows.Column{Name: "z", Type: rows.TypeOf(rows.Decimal)}))
	for _, record := range []rows.Record{row.Record(), row.Passing()} {
		data, _ := record.MarshalBinary()
		testkit.Must(t, record.UnmarshalBinary(data))
		for schema, want := range map[*rows.Schema]string{
			same:      `{"z":1.50,"b":"new","a":{"y":1e2,"x":0}}`,
			keeping(): `{"z":"1.50","b":"new","a":{"x":0,"y":1e2}}`,
			keeping(rows.Column{Name: "z", Type: rows.TypeOf(rows.Int)}): "!column z is the text",
		} {
			back, err := schema.FromRecord(record)
			written, _ := back.AppendJSON(nil)
			wantOutcome(t, "the record", string(written), err, want)
			if err == nil && !reflect.DeepEqual(back.Metadata, row.Metadata) {
				t.Errorf("the metadata comes back as %+v", back.Metadata)
			}
		}
	}
}

func TestARecordKeepsABodyThatIsNoJSON(t *testing.T) {
	for _, form := range []rows.Form{rows.Textual, rows.Opaque} {
		layout, schema := rows.NewLayout(form, nil)
		layout.KeepBody()
		record := schema.FromBody([]byte("a line")).Record()
		letter, err := record.MarshalJSON()
		wantOutcome(t, "the dead letter", string(letter), err, `"a line"`)
		back, err := schema.FromRecord(record)
		body, _ := back.Unchanged()
		wantOutcome(t, "the record", body, err, "a line")
	}
}

func FuzzSavedForm(f *testing.F) {
	schema, row := edited(f, keeping())
	value, _ := rows.OfList(everyKind(f)).MarshalBinary()
	record, _ := row.Record().MarshalBinary()
	f.Add(value)
	f.Add(record)
	f.Fuzz(func(t *testing.T, data []byte) {
		var v rows.Value
		if v.UnmarshalBinary(data) == nil {
			checkSaved(t, v)
		}
		var record rows.Record
		if record.UnmarshalBinary(data) != nil {
			return
		}
		if row, err := schema.FromRecord(record); err == nil {
			checkSaved(t, row.Object())
		}
	})
}
