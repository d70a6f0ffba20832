package postgres

import (
	"bytes"
	"encoding/binary"
	"encoding/hex"
	"hash/maphash"
	"math"
	"slices"

	"github.com/jackc/pgx/v5/pgtype"

	"github.com/sluice/sluice/sink/internal/row"
	"github.com/sluice/sluice/sink/internal/sqlsink"
)

const nullLength = math.MaxUint32

// fillArrays writes records of one operation as a text array for each column, in the binary format.
func fillArrays(arrays [][]byte, target sqlsink.Target, records [][]byte) ([][]byte, error) {
	columns := target.For(row.OpOf(records[0]))
	arrays = slices.Grow(arrays[:0], len(columns))[:len(columns)]
	for i := range arrays {
		arrays[i] = arrays[i][:0]
		// Dimensions, whether it may have nulls, the type of its elements, their number, and the first index.
		for _, word := range [...]uint32{1, 1, pgtype.TextOID, uint32(len(records)), 1} {
			arrays[i] = binary.BigEndian.AppendUint32(arrays[i], word)
		}
	}
	for _, record := range records {
		values := row.ValuesOf(record)
		for i := range columns {
			text, err := textOf(&columns[i], values.NextGiven(), target.Zone)
			if err != nil {
				return arrays, err
			}
			if text == nil {
				arrays[i] = binary.BigEndian.AppendUint32(arrays[i], nullLength)
				continue
			}
			if columns[i].Class == sqlsink.Binary {
				arrays[i] = hex.AppendEncode(append(binary.BigEndian.AppendUint32(arrays[i], uint32(2+2*len(text))), `\x`...), text)
			} else {
				arrays[i] = append(binary.BigEndian.AppendUint32(arrays[i], uint32(len(text))), text...)
			}
		}
	}
	return arrays, nil
}

var keySeed = maphash.MakeSeed()

// lastOfEachKey drops the upserts that a later one replaces, since a statement may change a row only
// once. If the statement fails, for a dropped one or for keys that only the database knows to be
// equal, the records are tried again in smaller pieces.
func lastOfEachKey(layout row.Layout, records [][]byte) [][]byte {
	if len(records) == 1 {
		return records
	}
	kept, first := make([][]byte, len(records)), len(records)
	seen := make(map[uint64]int, len(records))
	for i, record := range slices.Backward(records) {
		key := layout.Key(record)
		hash := maphash.Bytes(keySeed, key)
		if later, ok := seen[hash]; !ok || !bytes.Equal(key, layout.Key(records[later])) {
			first--
			seen[hash], kept[first] = i, record
		}
	}
	return kept[first:]
}
