package nexmark

import (
	"slices"
	"time"

	"github.com/sluice/sluice/operators"
	"github.com/sluice/sluice/pipelines"
)

// Queries names them in order.
var Queries = []string{"q0", "q2", "q3", "q5", "q7", "q8", "q11"}

var queries = map[string]func(pipelines.Stream[event], *tally){
	"q0": allBids, "q2": someBids, "q3": localSellers, "q5": hotItems, "q7": highestBids, "q8": newSellers, "q11": sessions,
}

const window, slide = 10 * time.Second, 2 * time.Second

func bidsOf(events pipelines.Stream[event]) pipelines.Stream[event] {
	return operators.Filter(events, "bids", func(e event) (bool, error) { return e.Kind == bid, nil })
}

func allBids(events pipelines.Stream[event], t *tally) {
	check(bidsOf(events), func(b event) { t.addAt(b.Time, hashRow(b.Auction, b.Person, b.Price, b.Time)) })
}

func someBids(events pipelines.Stream[event], t *tally) {
	some := operators.Filter(events, "some", func(e event) (bool, error) { return e.Kind == bid && e.Auction%123 == 0, nil })
	check(some, func(b event) { t.addAt(b.Time, hashRow(b.Auction, b.Price)) })
}

type seller struct{ Name, City, State string }

type listing struct {
	Seller  seller
	Auction int64
}

// localSellers joins the auctions of one category to their sellers in three states, with no window.
func localSellers(events pipelines.Stream[event], t *tally) {
	wanted := operators.Filter(events, "wanted", func(e event) (bool, error) {
		return e.Kind == auction && e.Category == 10 || e.Kind == person && (e.State == "OR" || e.State == "ID" || e.State == "CA"), nil
	})
	known, waiting := operators.NewValue[seller]("seller"), operators.NewList[int64]("waiting")
	listings := operators.Process(operators.KeyBy(wanted, personOf), "join", operators.Handler[int64, event, listing]{
		State: []operators.State{known, waiting},
		OnRecord: func(c *operators.Context[int64, listing], e event) error {
			if e.Kind == person {
				s := seller{e.Name, e.City, e.State}
				known.Set(c, s)
				for id := range waiting.All(c) {
					c.Emit(listing{s, id})
				}
				waiting.Clear(c)
			} else if s, found := known.Get(c); found {
				c.Emit(listing{s, e.Auction})
			} else {
				waiting.Append(c, e.Auction)
			}
			return nil
		},
	})
	check(listings, func(l listing) {
		t.add(hashRow(hashText(l.Seller.Name), hashText(l.Seller.City), hashText(l.Seller.State), l.Auction))
	})
}

func personOf(e event) int64 { return e.Person }

// greatest gives all the records of a window that tie for the highest score.
func greatest[T any](records pipelines.Stream[T], size time.Duration, score func(T) int64) pipelines.Stream[operators.Windowed[bool, []T]] {
	ties := operators.Fold(func(best []T, record T) ([]T, error) {
		if len(best) == 0 {
			return []T{record}, nil
		}
		switch lead := score(record) - score(best[0]); {
		case lead > 0:
			return []T{record}, nil
		case lead == 0:
			return append(slices.Clip(best), record), nil
		}
		return best, nil
	})
	return operators.Aggregate(operators.KeyBy(records, func(T) bool { return true }), "greatest", operators.Tumbling(size), ties)
}

// hotItems finds the auctions with the most bids in each sliding window.
func hotItems(events pipelines.Stream[event], t *tally) {
	type count = operators.Windowed[int64, int64]
	byAuction := operators.KeyBy(bidsOf(events), func(b event) int64 { return b.Auction })
	counts := operators.Aggregate(byAuction, "counts", operators.Sliding(window, slide), operators.Count[event]())
	check(greatest(counts, slide, func(c count) int64 { return c.Value }), func(w operators.Windowed[bool, []count]) {
		for _, c := range w.Value {
			t.add(hashRow(c.Key, c.Value, w.End.UnixMilli()))
		}
	})
}

func highestBids(events pipelines.Stream[event], t *tally) {
	check(greatest(bidsOf(events), window, func(b event) int64 { return b.Price }), func(w operators.Windowed[bool, []event]) {
		for _, b := range w.Value {
			t.add(hashRow(b.Auction, b.Person, b.Price, b.Time))
		}
	})
}

// newSellers finds the people who joined and opened an auction in one window.
func newSellers(events pipelines.Stream[event], t *tally) {
	type seen struct {
		Name string
		Sold bool
	}
	others := operators.Filter(events, "others", func(e event) (bool, error) { return e.Kind != bid, nil })
	people := operators.Aggregate(operators.KeyBy(others, personOf), "people", operators.Tumbling(window), operators.Fold(func(s seen, e event) (seen, error) {
		if e.Kind == person {
			return seen{e.Name, s.Sold}, nil
		}
		return seen{s.Name, true}, nil
	}))
	sellers := operators.Filter(people, "sellers", func(w operators.Windowed[int64, seen]) (bool, error) { return w.Value.Name != "" && w.Value.Sold, nil })
	check(sellers, func(w operators.Windowed[int64, seen]) {
		t.add(hashRow(w.Key, hashText(w.Value.Name), w.End.UnixMilli()))
	})
}

// sessions counts each bidder's bids by session. Flink also joins bids that are exactly one gap apart, so ours is 1 ms longer.
func sessions(events pipelines.Stream[event], t *tally) {
	counts := operators.Aggregate(operators.KeyBy(bidsOf(events), personOf), "sessions", operators.Sessions(window+time.Millisecond), operators.Count[event]())
	check(counts, func(w operators.Windowed[int64, int64]) {
		t.add(hashRow(w.Key, w.Value, w.Start.UnixMilli(), w.End.UnixMilli()-1))
	})
}
