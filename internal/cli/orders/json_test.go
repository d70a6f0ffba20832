package orders

import (
	"encoding/json"
	"testing"
)

func TestAnOrderIsSentAsItsJSON(t *testing.T) {
	for n := range 100 {
		order := Nth(n)
		if want, err := json.Marshal(order); err != nil || string(order.appendJSON(nil)) != string(want) {
			t.Fatalf("got %s, want %s: %v", order.appendJSON(nil), want, err)
		}
	}
}
