//go:build integration

package kills

import (
	"cmp"
	"fmt"
	"maps"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/sluice/sluice/examples/internal/exampletest"
	"github.com/sluice/sluice/internal/testing/lab/redislab"
	"github.com/sluice/sluice/internal/testing/testkit"
)

const timeToPay = 15 * time.Minute

func unpaid(r *rig) {
	const topic, maxDelay = "order-events", 2 * time.Minute
	event := func(order, kind string, at time.Time) string {
		return fmt.Sprintf(`{"order":%q,"type":%q,"at":%q}`, order, kind, stamp(at))
	}
	alert := func(order string, placed time.Time) string {
		return fmt.Sprintf(`{"order":%q,"due":%q}`, order, stamp(placed.Add(timeToPay)))
	}
	var messages []message
	var want []string
	add := func(order, kind string, at time.Time) {
		messages = append(messages, r.scattered(topic, event(order, kind, at), at))
	}
	for i := range 5000 {
		order, placed, wait := fmt.Sprint("order-", i), noon.Add(r.upTo(2*time.Hour)), r.upTo(18*time.Minute)
		pays := r.random.IntN(5) > 0
		add(order, "placed", placed)
		if pays {
			add(order, "paid", placed.Add(wait))
		}
		if !pays || wait > timeToPay {
			want = append(want, alert(order, placed))
		}
	}

	// Every queue gets an event 30 s past this order's deadline, and the payment comes after the kills.
	placed := noon.Add(3 * time.Hour)
	paid := placed.Add(timeToPay - 30*time.Second)
	newest := paid.Add(60 * time.Second)
	add("overtaken", "placed", placed)
	// No message takes the watermark to this order's deadline, so its alert needs time to move by itself.
	silent := newest.Add(-maxDelay + 5*time.Second - timeToPay)
	add("silent", "placed", silent)
	messages = append(messages, inEveryQueue(topic, event("other", "viewed", newest), newest)...)

	r.createTopics(topic)
	j := r.startJob("unpaid")
	r.feedAndKill(messages)
	r.awaitSaved()
	r.send([]message{{queue: queue(topic, 0), body: event("overtaken", "paid", paid)}})
	r.awaitSaved()
	r.killAndRestart()
	j.await("alerts on the silent topic", func() bool { return slices.Contains(j.rows(), alert("silent", silent)) })

	// This order's alert shows that time has passed the deadline of the overtaken one.
	end := newest.Add(time.Hour)
	r.send([]message{{queue: queue(topic, 0), body: event("last", "placed", newest)}})
	r.send(inEveryQueue(topic, event("other", "viewed", end), end))
	r.expect(append(want, alert("silent", silent), alert("last", newest)))
}

func payments(r *rig) {
	var messages []message
	var want []string
	for i := range 5000 {
		order, cents, placed := fmt.Sprint("order-", i), r.random.IntN(10_000), noon.Add(r.upTo(2*time.Hour))
		messages = append(messages, r.scattered("orders", fmt.Sprintf(`{"id":%q,"cents":%d,"at":%q}`, order, cents, stamp(placed)), placed))
		matched := false
		for n := range r.random.IntN(3) {
			payment, wait := fmt.Sprint("payment-", i, "-", n), r.upTo(18*time.Minute)-time.Minute
			at := placed.Add(wait)
			messages = append(messages, r.scattered("payments", fmt.Sprintf(`{"id":%q,"order":%q,"at":%q}`, payment, order, stamp(at)), at))
			if wait >= 0 && wait <= timeToPay {
				matched = true
				want = append(want, fmt.Sprintf(`{"order":%q,"cents":%d,"paid":true,"payment":%q}`, order, cents, payment))
			}
		}
		if !matched {
			want = append(want, fmt.Sprintf(`{"order":%q,"cents":%d,"paid":false}`, order, cents))
		}
	}
	end := noon.Add(3 * time.Hour)
	messages = append(messages, inEveryQueue("orders", fmt.Sprintf(`{"id":"open","at":%q}`, stamp(end)), end)...)
	messages = append(messages, inEveryQueue("payments", fmt.Sprintf(`{"order":"unknown","at":%q}`, stamp(end)), end)...)

	r.createTopics("orders", "payments")
	r.startJob("payments")
	r.feedAndKill(messages)
	r.expect(want)
}

func sessions(r *rig) {
	const gap = 30 * time.Minute
	click := func(user, page string, at time.Time) string {
		return fmt.Sprintf(`{"user":%q,"page":%q,"at":%q}`, user, page, stamp(at))
	}
	var messages []message
	var want []string
	end := noon
	// Each session is made whole, so the answer needs no merging of windows.
	for i := range 500 {
		user, at := fmt.Sprint("user-", i), noon.Add(r.upTo(time.Hour))
		for range 3 {
			start, pages := at, make([]string, 1+r.random.IntN(12))
			for n := range pages {
				if n > 0 {
					// Short pauses let clicks overtake each other, and long ones come close to the gap.
					at = at.Add(time.Second + r.upTo([]time.Duration{20 * time.Second, gap - time.Second}[r.random.IntN(2)]))
				}
				pages[n] = fmt.Sprint("/page-", r.random.IntN(8))
				messages = append(messages, r.scattered("clicks", click(user, pages[n], at), at))
			}
			distinct := slices.Compact(slices.Sorted(slices.Values(pages)))
			want = append(want, fmt.Sprintf(`{"key":%q,"window_start":%q,"window_end":%q,"value":{"clicks":%d,"pages":%d,"entry":%q,"exit":%q},"final":true}`,
				user, stamp(start), stamp(at.Add(gap)), len(pages), len(distinct), pages[0], pages[len(pages)-1]))
			at = at.Add(gap + r.upTo(time.Minute))
			if at.After(end) {
				end = at
			}
		}
	}
	end = end.Add(time.Hour)
	messages = append(messages, inEveryQueue("clicks", click("open", "/", end), end)...)

	r.createTopics("clicks")
	r.startJob("sessions")
	r.feedAndKill(messages)
	r.expect(want)
}

func top(r *rig) {
	const window, windows = 10 * time.Minute, 37
	sale := func(product string, at time.Time) string {
		return fmt.Sprintf(`{"product":%q,"at":%q}`, product, stamp(at))
	}
	var messages []message
	var want []string
	for n := range windows {
		start, counts := noon.Add(time.Duration(n)*window), map[string]int{}
		// The counts differ, since TopN does not say which record wins a tie.
		for i, count := range r.random.Perm(40)[:12] {
			product := fmt.Sprint("product-", i)
			counts[product] = count
			for range count {
				at := start.Add(r.upTo(window))
				messages = append(messages, r.scattered("sales", sale(product, at), at))
			}
		}
		var places []string
		for _, product := range slices.SortedFunc(maps.Keys(counts), func(a, b string) int { return cmp.Compare(counts[b], counts[a]) })[:3] {
			places = append(places, fmt.Sprintf(`{"product":%q,"sales":%d}`, product, counts[product]))
		}
		want = append(want, fmt.Sprintf(`{"window_start":%q,"top":[%s]}`, stamp(start), strings.Join(places, ",")))
	}
	end := noon.Add((windows + 1) * window)
	messages = append(messages, inEveryQueue("sales", sale("open", end), end)...)

	r.createTopics("sales")
	r.startJob("top")
	r.startJob("top-shared", "STORE="+redislab.Start(r).URL())
	r.feedAndKill(messages)
	r.expect(want)
}

func enrich(r *rig) {
	const topic, parts, customersInPart = "purchases", 4, 200
	server := redislab.Start(r)
	customers := map[string]string{}
	var messages [parts][]message
	var want []string
	var letters []exampletest.Letter
	var offsets [queues]int64
	for i := range 8000 {
		// Each part has customers of its own, so that the cache cannot hide an outage.
		part, id := i*parts/8000, r.random.IntN(queues)
		purchase, customer := fmt.Sprint("purchase-", i), part*customersInPart+r.random.IntN(customersInPart)
		key, body := fmt.Sprint("customer:", customer), fmt.Sprintf(`{ "id":%q, "customer":"%d" }`, purchase, customer)
		var failsAt string
		switch {
		case r.random.IntN(50) == 0:
			body, failsAt = "\xff\x00"+body, "purchases"
		case customer%40 == 0:
			customers[key], failsAt = "not JSON", "customers"
		case customer%10 == 1:
			want = append(want, fmt.Sprintf(`{"purchase":%q,"known":false}`, purchase))
		default:
			fields := fmt.Sprintf(`"name":"name-%d","tier":"tier-%d"`, customer, customer%3)
			customers[key] = "{" + fields + "}"
			want = append(want, fmt.Sprintf(`{"purchase":%q,"known":true,%s}`, purchase, fields))
		}
		if failsAt != "" {
			letters = append(letters, exampletest.Letter{Stage: failsAt, Source: topic, Queue: queue(topic, id).String(), Offset: offsets[id], Body: body})
		}
		messages[part] = append(messages[part], message{queue: queue(topic, id), body: body})
		offsets[id]++
	}
	testkit.Must(r, server.Client().MSet(r.Context(), customers).Err())

	r.createTopics(topic)
	j := r.startJob("enrich", "REDIS="+server.Addr())
	sendInOutage := func(messages []message) {
		server.Kill()
		logged := len(j.log.String())
		r.send(messages)
		j.await("reports the outage", func() bool { return strings.Contains(j.log.String()[logged:], "Redis server is unavailable") })
	}
	r.send(messages[0])
	r.awaitSaved()
	r.send(messages[1])
	r.killAndRestart()
	r.awaitSaved()

	sendInOutage(messages[2])
	server.Restart()
	r.awaitSaved()

	sendInOutage(messages[3])
	r.killAndRestart()
	server.Restart()
	r.expect(want)
	exampletest.WantSame(r.T, exampletest.Letters(r.T, filepath.Join(j.folder, "dead")), letters)
	r.Logf("%d dead letters", len(letters))
}
