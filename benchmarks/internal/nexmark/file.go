package nexmark

import (
	"bufio"
	"errors"
	"fmt"
	"hash/crc32"
	"io"
	"os"
	"path/filepath"
	"time"

	"github.com/sluice/sluice/codec"
)

// A bidRow is what q0 keeps of a bid.
type bidRow struct {
	Auction, Bidder, Price int64
	DateTime, Extra        string
}

func (a *Answer) addBid(b bidRow) {
	a.Rows++
	a.Checksum += uint64(crc32.ChecksumIEEE(fmt.Appendf(nil, "%d,%d,%d,%s,%s", b.Auction, b.Bidder, b.Price, b.DateTime, b.Extra)))
}

var (
	channels = [...]string{"Google", "Facebook", "Baidu", "Apple"}
	opening  = time.Date(2026, 1, 1, 0, 0, 0, 0, time.UTC)
)

// WriteEvents writes the first events as JSON Lines in Nexmark's nested form, of about 215 bytes each.
// Ten of them share each step of event time.
func WriteEvents(to io.Writer, events int64, step time.Duration) error {
	const layout = "2006-01-02 15:04:05.000"
	out := bufio.NewWriter(to) // It keeps an error until it is flushed.
	for i := range events {
		var e event
		e.become(i)
		moment := opening.Add(time.Duration(e.Time) * step)
		at := moment.Format(layout)
		extra := fmt.Sprintf("%016x%016x", mix(uint64(i)), mix(^uint64(i)))[:8+draw(i, 5, 24)]
		switch e.Kind {
		case person:
			fmt.Fprintf(out, `{"event_type":0,"person":{"id":%d,"name":%q,"emailAddress":"user%[1]d@example.com","creditCard":"0000 0000 0000 0000","city":%[3]q,"state":%q,"dateTime":%q,"extra":%q}}`+"\n",
				e.Person, e.Name, e.City, e.State, at, extra)
		case auction:
			fmt.Fprintf(out, `{"event_type":1,"auction":{"id":%d,"itemName":"item-%[1]d","description":"as good as new","initialBid":%d,"reserve":%d,"dateTime":%q,"expires":%q,"seller":%d,"category":%d,"extra":%q}}`+"\n",
				e.Auction, draw(i, 6, 1000), 1000+draw(i, 7, 1000), at, moment.Add(time.Duration(draw(i, 6, 300))*step).Format(layout), e.Person, e.Category, extra)
		case bid:
			channel, query := channels[draw(i, 6, 4)], "query=1"
			if n := draw(i, 5, 40); n < 4 {
				channel, query = fmt.Sprint("ch-", n), [...]string{"q", "q&channel_id=1", "q&channel_id=2", "channel_id=3"}[n]
			}
			fmt.Fprintf(out, `{"event_type":2,"bid":{"auction":%d,"bidder":%d,"price":%d,"channel":%q,"url":"https://www.example.com/%05x/item.htm?%s","dateTime":%q,"extra":%q}}`+"\n",
				e.Auction, e.Person, e.Price, channel, draw(i, 7, 1<<20), query, at, extra)
		}
	}
	return out.Flush()
}

// ReadBids sums up the rows of q0 in a folder's finished JSON Lines files, as the Flink peer does for its own.
func ReadBids(folder string) (found Answer, _ error) {
	names, err := filepath.Glob(filepath.Join(folder, "[^.]*.jsonl"))
	for _, name := range names {
		err = errors.Join(err, found.addFile(name))
	}
	return found, err
}

func (a *Answer) addFile(name string) error {
	file, err := os.Open(name)
	if err != nil {
		return err
	}
	defer file.Close()
	lines, rows := bufio.NewScanner(file), codec.JSON[bidRow]()
	for lines.Scan() {
		var row bidRow
		if err := rows.Decode(lines.Bytes(), &row); err != nil {
			return fmt.Errorf("%s: %w", name, err)
		}
		a.addBid(row)
	}
	return lines.Err()
}
