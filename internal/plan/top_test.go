package plan

import (
	"strings"
	"testing"

	"github.com/sluice/sluice/internal/rows"
)

func TestScoresSortAsTheirValuesDo(t *testing.T) {
	var values []rows.Value
	for text := range strings.FieldsSeq(`0 0.0 1 1.00 0.1 0.10 0.09999999999999999999 0.099999999999999999999 0.10000000000000000001 0.100000000000000000001
		0.99999999999999999999 1.00000000000000000001 9007199254740992 9007199254740993 9007199254740992.5 9223372036854775807 9223372036854775808
		99999999999999999999 100000000000000000000 100000000000000000001 1e-30`) {
		for _, sign := range []string{"", "-"} {
			v, _ := rows.ParseNumber(sign + text)
			values = append(values, v)
		}
	}
	for lowest, sign := range map[bool]int{false: 1, true: -1} {
		score := func(v rows.Value) string {
			text, err := Top{By: Constant(v), Lowest: lowest}.score(rows.Row{})
			if err != nil {
				t.Fatal(err)
			}
			return text
		}
		for _, a := range values {
			for _, b := range values {
				if want, _ := rows.Compare(a, b); strings.Compare(score(a), score(b)) != sign*want {
					t.Errorf("with lowest: %v, the scores of %s and %s are out of order", lowest, a, b)
				}
			}
		}
	}
}
