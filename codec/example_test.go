package codec_test

import (
	"fmt"
	"log"

	"github.com/sluice/sluice/codec"
)

func Example() {
	type order struct {
		Shop  string `json:"shop"`
		Cents int    `json:"cents"`
	}
	orders := codec.JSON[order]()

	var o order
	if err := orders.Decode([]byte(`{"shop": "tea", "cents": 300, "note": "ignored"}`), &o); err != nil {
		log.Fatal(err)
	}
	o.Cents *= 2
	body, err := orders.Encode(nil, o)
	if err != nil {
		panic(err)
	}
	fmt.Printf("%s\n", body)
	// Output: {"shop":"tea","cents":600}
}
