package place

import "testing"

func TestOnlyOtherServersMakeAnotherPlace(t *testing.T) {
	ours := On("orders", "http://me:old@a:9200", "b:9200")
	if same := On("orders", "b:9200", "http://me:new@a:9200"); same != ours {
		t.Errorf("%q is not %q", same, ours)
	}
	if On("orders", "a:9200", "c:9200") == ours {
		t.Errorf("another cluster is also %q", ours)
	}
}
