package orders

import (
	"bytes"
	"fmt"
	"hash/crc32"
	"os"
	"path/filepath"
	"strings"
	"time"

	"github.com/sluice/sluice/codec"
)

// A Row is the paid orders of one shop in 10 seconds.
type Row struct {
	Shop   string    `json:"shop"`
	Start  time.Time `json:"window_start"`
	End    time.Time `json:"window_end"`
	Cents  int64     `json:"cents"`
	Orders int64     `json:"orders"`
}

// An Answer sums up rows in any order. The checksum adds the CRC-32 of each as "shop,windowStartMs,cents".
type Answer struct{ Rows, Cents, Orders, Checksum int64 }

func (a *Answer) add(row Row) {
	a.Rows, a.Cents, a.Orders = a.Rows+1, a.Cents+row.Cents, a.Orders+row.Orders
	a.Checksum += int64(crc32.ChecksumIEEE(fmt.Appendf(nil, "%s,%d,%d", row.Shop, row.Start.UnixMilli(), row.Cents)))
}

func (a Answer) String() string {
	return fmt.Sprintf("rows=%d cents=%d orders=%d checksum=%d", a.Rows, a.Cents, a.Orders, a.Checksum)
}

// Expected works out the answer for the first n orders with a plain loop.
func Expected(n int) Answer {
	const window = 10_000
	var answer Answer
	for first := 0; first < n; first += window { // the first order begins a window
		rows := map[string]Row{}
		for i := first; i < min(first+window, n); i++ {
			if o := Nth(i); o.Status == "paid" {
				rows[o.Shop] = Row{Shop: o.Shop, Start: time.UnixMilli(o.TS - o.TS%window), Cents: rows[o.Shop].Cents + o.Cents, Orders: rows[o.Shop].Orders + 1}
			}
		}
		for _, row := range rows {
			answer.add(row)
		}
	}
	return answer
}

// Published returns the lines of the finished files in a folder.
func Published(folder string) ([][]byte, error) {
	entries, err := os.ReadDir(folder)
	if err != nil {
		return nil, err
	}
	var lines [][]byte
	for _, entry := range entries {
		if !strings.HasSuffix(entry.Name(), ".jsonl") {
			continue
		}
		data, err := os.ReadFile(filepath.Join(folder, entry.Name()))
		if err != nil {
			return nil, err
		}
		for line := range bytes.Lines(data) {
			lines = append(lines, line)
		}
	}
	return lines, nil
}

// Found sums up the rows that a job has published in a folder.
func Found(folder string) (Answer, error) {
	lines, err := Published(folder)
	if err != nil {
		return Answer{}, err
	}
	return Sum(lines)
}

// Sum sums up rows that are given as JSON.
func Sum(lines [][]byte) (Answer, error) {
	var answer Answer
	for _, line := range lines {
		var row Row
		if err := codec.JSON[Row]().Decode(line, &row); err != nil || row.End.Sub(row.Start) != 10*time.Second {
			return answer, fmt.Errorf("%q is not a row of totals", line)
		}
		answer.add(row)
	}
	return answer, nil
}
