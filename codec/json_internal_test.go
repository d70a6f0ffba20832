package codec

import (
	"encoding/json"
	"log/slog"
	"math/big"
	"net"
	"net/netip"
	"testing"
	"time"
)

func TestCommonTypesTakeTheFastDecoder(t *testing.T) {
	type common struct {
		Time   time.Time
		Raw    json.RawMessage
		Bytes  []byte
		Any    map[string]any
		IP     net.IP
		Addr   netip.Addr
		Levels map[slog.Level]*big.Float
		Next   *common
	}
	if JSON[common]().(jsonCodec[common]).mayKeepText {
		t.Fatal("it takes the slow one")
	}
}
