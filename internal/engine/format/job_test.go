package format

import (
	"encoding/json"
	"os"
	"reflect"
	"testing"

	"github.com/sluice/sluice/checkpoint"
	"github.com/sluice/sluice/internal/testing/testkit"
)

func TestAStoredJobRecordKeepsEveryField(t *testing.T) {
	stored, err := os.ReadFile("testdata/job2.json")
	testkit.Must(t, err)
	job, err := DecodeJob(checkpoint.Record{Number: 1, Data: Seal(stored)})
	testkit.Must(t, err)
	again, err := Unseal(Encode(job))
	testkit.Must(t, err)
	var want, got any
	testkit.Must(t, json.Unmarshal(stored, &want))
	testkit.Must(t, json.Unmarshal(again, &got))
	if !reflect.DeepEqual(got, want) {
		t.Errorf("the record is written back as %s", again)
	}
	wantAllSet(t, "Job", reflect.ValueOf(*job))
}

func wantAllSet(t *testing.T, path string, value reflect.Value) {
	switch {
	case value.IsZero():
		t.Errorf("%s is in no stored record; add it to the newest in testdata", path)
	case value.Kind() == reflect.Slice:
		wantAllSet(t, path, value.Index(0))
	case value.Kind() == reflect.Struct:
		for field, inner := range value.Fields() {
			if field.Tag.Get("json") != "-" {
				wantAllSet(t, path+"."+field.Name, inner)
			}
		}
	}
}
