package plan

import (
	"fmt"
	"strings"
	"sync/atomic"

	"github.com/sluice/sluice/internal/rows"
)

// A spellingGuard refuses a field with no type that has numbers in some messages and their digits as text in
// others, which would split each group in two. Saved keys keep the two apart, so they cannot simply be made one.
type spellingGuard struct{ seen atomic.Uint32 }

const asNumber, asDigits = 1, 2

func spellingOf(v rows.Value) uint32 {
	if v.IsNumber() {
		return asNumber
	} else if n, ok := rows.ParseNumber(v.Text()); ok && n.String() == v.Text() {
		return asDigits
	}
	return 0
}

func (g *spellingGuard) check(e *Expr, v rows.Value) error {
	if !e.Type.IsJSON() || v.Kind() == rows.Text && g.seen.Load() == asDigits {
		return nil
	}
	own := spellingOf(v)
	if own == 0 || g.seen.Load() == own || g.seen.CompareAndSwap(0, own) || g.seen.Load() == own {
		return nil
	}
	other, fits := "a number", "bigint or decimal"
	if own == asNumber {
		other, fits = "text", "string"
	}
	return fmt.Errorf("%s is %s, and %s in other records, so one value would count as two; declare it as %s in the source's columns", e.Text, v.Describe(), other, fits)
}

// checkPadded is for a place that takes 7 and "7" as one. It cannot do so for 19.90 and "19.90", since the
// number equals 19.9, and the text may be a version that does not.
func (g *spellingGuard) checkPadded(e *Expr, v rows.Value) error {
	if text := v.Text(); v.IsNumber() || len(text) > 2 && text[len(text)-1] == '0' && strings.Contains(text, ".") {
		return g.check(e, v)
	}
	return nil
}
