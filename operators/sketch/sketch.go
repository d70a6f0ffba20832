// Package sketch holds aggregators that estimate, in little room. Their results do not depend on the
// order of the records.
package sketch

import (
	"errors"
	"fmt"
	"math"
	"slices"

	"github.com/DataDog/sketches-go/ddsketch"
	"github.com/DataDog/sketches-go/ddsketch/mapping"
	"github.com/DataDog/sketches-go/ddsketch/store"
	"github.com/axiomhq/hyperloglog"
	"github.com/cespare/xxhash/v2"

	"github.com/sluice/sluice/internal/flow"
	"github.com/sluice/sluice/internal/flow/aggregate"
	"github.com/sluice/sluice/internal/state"
	"github.com/sluice/sluice/operators"
)

// CountDistinct estimates how many different values there are, with HyperLogLog: to about 1%, in about
// 16 KiB at most. The values are of a type that could be a key.
func CountDistinct[T any, V comparable](of func(T) V) operators.Aggregator[T, int64] {
	values, err := state.NewKeyCodec[V]()
	return operators.Aggregator[T, int64](aggregate.Recipe[T, hyperloglog.Sketch, uint64, int64]{
		Name: "distinct estimate",
		Prepare: func(_ *hyperloglog.Sketch, record *T, _ *flow.Meta) (uint64, error) {
			var w state.Writer
			values.Write(&w, new(of(*record)))
			return xxhash.Sum64(w.Data), w.Err
		},
		Apply:  (*hyperloglog.Sketch).InsertHash,
		Merge:  (*hyperloglog.Sketch).Merge,
		Result: func(s *hyperloglog.Sketch, _ bool) (int64, error) { return int64(s.Estimate()), nil },
	}.Spec(of != nil).Failed(err))
}

// Quantiles estimates one value for each rank from 0 to 1, such as 0.5 and 0.99, with DDSketch. Each is
// within 1% of a record's value at that rank. A record whose value is not finite is a bad one.
func Quantiles[T any, N operators.Number](of func(T) N, ranks ...float64) operators.Aggregator[T, []float64] {
	ranks = slices.Clone(ranks)
	spec := aggregate.Recipe[T, distribution, float64, []float64]{
		Name: "quantiles",
		Prepare: func(_ *distribution, record *T, _ *flow.Meta) (float64, error) {
			value := float64(of(*record))
			if math.IsNaN(value) || math.Abs(value) > buckets.MaxIndexableValue() {
				return 0, fmt.Errorf("the value %v has no place among quantiles", value)
			}
			return value, nil
		},
		Apply:  func(d *distribution, value float64) { _ = d.get().Add(value) }, // Prepare has checked it
		Merge:  func(d, other *distribution) error { return d.get().MergeWith(other.get()) },
		Result: func(d *distribution, _ bool) ([]float64, error) { return d.get().GetValuesAtQuantiles(ranks) },
	}.Spec(of != nil)
	if len(ranks) == 0 || slices.ContainsFunc(ranks, func(rank float64) bool { return rank < 0 || rank > 1 || math.IsNaN(rank) }) {
		spec = spec.Failed(errors.New("quantiles need one or more ranks from 0 to 1, such as 0.99"))
	}
	return operators.Aggregator[T, []float64](spec)
}

// buckets is part of the stored format.
var buckets, _ = mapping.NewLogarithmicMapping(0.01)

type distribution struct{ sketch *ddsketch.DDSketch }

func (d *distribution) get() *ddsketch.DDSketch {
	if d.sketch == nil {
		d.sketch = ddsketch.NewDDSketchFromStoreProvider(buckets, store.DefaultProvider)
	}
	return d.sketch
}

func (d *distribution) MarshalBinary() (data []byte, _ error) {
	d.get().Encode(&data, true)
	return data, nil
}

func (d *distribution) UnmarshalBinary(data []byte) error { return d.get().DecodeAndMergeWith(data) }
