package decimal_test

import (
	"math/big"
	"testing"

	"github.com/sluice/sluice/sink/internal/decimal"
)

var plain = map[string]string{
	"-19.90": "-19.90", "+007": "7", ".5": "0.5", "5.": "5", "-0.00": "0.00", "1.5e3": "1500", "1.50E+1": "15.0", "-15e-3": "-0.015",
	"": "", "-": "", ".": "", "-+1": "", "1e": "", "1x1": "", "1e9999": "", "1 1": "", "NaN": "",
}

func TestParse(t *testing.T) {
	for text, want := range plain {
		n, ok := decimal.Parse(text)
		if got := string(n.Append(nil, len(n.Fraction))); ok != (want != "") || ok && got != want {
			t.Errorf("%q gives %q and %v, want %q", text, got, ok, want)
		}
	}
}

func FuzzParseKeepsTheValue(f *testing.F) {
	for text := range plain {
		f.Add(text)
	}
	f.Fuzz(func(t *testing.T, text string) {
		n, ok := decimal.Parse(text)
		if !ok {
			return
		}
		want, _ := new(big.Rat).SetString(text)
		got, _ := new(big.Rat).SetString(string(n.Append(nil, n.Scale())))
		if want == nil || got == nil || got.Cmp(want) != 0 {
			t.Errorf("%q gives %v, want %v", text, got, want)
		}
	})
}
