package tables

import (
	"context"
	"encoding/json"
	"fmt"
	"reflect"

	"github.com/sluice/sluice/codec"
	"github.com/sluice/sluice/internal/flow"
	"github.com/sluice/sluice/internal/flow/table"
	"github.com/sluice/sluice/internal/state"
)

// A View reads the rows of a running job's table by their keys.
type View[K comparable, V any] struct {
	graph *flow.Graph
	stage *flow.Readable
	form  form[K, V]
}

// Serve lets a table be read by key: through the view, and over HTTP if the status handler has a token for that.
// It keeps every row, unless the table is what [Aggregate] has returned and the name is the aggregate's own.
func Serve[K comparable, V any](in Table[K, V], name string) *View[K, V] {
	v := &View[K, V]{graph: in.graph(), form: formOf[K, V](in.graph(), name)}
	if in.holder == name && name != "" {
		in.updates.End()
	} else {
		latest(in, table.Latest{Name: name, Signature: "served " + v.form.schema(), Nets: true, KeepsAll: true}, v.form, v.form.keeping).End()
	}
	v.stage = &flow.Readable{
		Stage: name, Settles: true, ParseKey: v.parseKey, Show: v.show,
		GroupOf: func(key string) (state.Group, error) { return state.GroupOfText(key), nil },
	}
	v.graph.Readables = append(v.graph.Readables, v.stage)
	return v
}

// Get returns a key's row as of the last checkpoint, so no crash can take it back. It waits up to 10 s for a job that is starting or
// handing the key over. A key that another worker holds is asked for there, which takes the status handler's token and address.
func (v *View[K, V]) Get(ctx context.Context, key K) (row V, found bool, _ error) {
	saved, err := v.form.keys.Encode(&key)
	if err == nil {
		saved, found, err = v.graph.Get(ctx, v.stage, saved)
	}
	if found && err == nil {
		err = v.form.rows.Decode(saved, &row)
	}
	return row, found && err == nil, flow.InStage(v.stage.Stage, err)
}

// parseKey takes text as it is, and any other key as JSON.
func (v *View[K, V]) parseKey(parts []string) ([]string, error) {
	var key K
	if value := reflect.ValueOf(&key).Elem(); len(parts) == 1 && value.Kind() == reflect.String {
		value.SetString(parts[0])
	} else if len(parts) != 1 || json.Unmarshal([]byte(parts[0]), &key) != nil {
		example, _ := json.Marshal(*new(K))
		return nil, fmt.Errorf("%.100q is no key of this table; give one, in the form of %s", parts, example)
	}
	saved, err := v.form.keys.Encode(&key)
	return []string{saved}, err
}

func (v *View[K, V]) show(_, saved string) ([]byte, error) {
	var row V
	if err := v.form.rows.Decode(saved, &row); err != nil {
		return nil, err
	}
	return codec.JSON[V]().Encode(nil, row)
}
