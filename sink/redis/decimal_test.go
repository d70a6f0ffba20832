package redis_test

import (
	"math"
	"math/big"
	"math/rand/v2"
	"slices"
	"testing"
	"time"

	"github.com/sluice/sluice/internal/testing/testkit"
	"github.com/sluice/sluice/sink/redis"
)

// randomDecimal is mostly nines and zeros, which carry and borrow furthest.
func randomDecimal(random *rand.Rand) (text string, scale int) {
	digits := func(count int) (text string) {
		for range count {
			text += string("0009991234567"[random.IntN(13)])
		}
		return text
	}
	scale = random.IntN(40)
	return []string{"", "-"}[random.IntN(2)] + digits(1+random.IntN(50)) + "." + digits(scale), scale
}

func TestDecimalsAddUpExactlyAndOnce(t *testing.T) {
	url, random := startRedis(t), rand.New(rand.NewPCG(1, 2))
	client, total, widest := connect(t, url), new(big.Rat), 0
	for checkpoint := range int64(30) {
		var scripts []script
		for range 20 {
			text, scale := randomDecimal(random)
			n, _ := new(big.Rat).SetString(text)
			total, widest = total.Add(total, n), max(widest, scale)
			onString := func(w *redis.Writes) { w.IncrementDecimal("total", text) }
			onField := func(w *redis.Writes) { w.IncrementFieldDecimal("totals", "a", text) }
			if checkpoint%2 == 0 {
				scripts = append(scripts, onString, onField)
			} else { // A record of two commands is played on the model first.
				scripts = append(scripts, func(w *redis.Writes) { onString(w); onField(w) })
			}
		}
		for range 2 { // The second owner repeats the commit.
			commit(t, open(t, url, checkpoint+1), output(t, checkpoint+1, scripts...))
		}
		got, field := client.Get(t.Context(), "total").Val(), client.HGet(t.Context(), "totals", "a").Val()
		if want := total.FloatString(widest); got != want || field != want {
			t.Fatalf("commit %d left %s and %s, want %s", checkpoint, got, field, want)
		}
	}
}

func TestDecimalsMixWithOtherWrites(t *testing.T) {
	add := func(digits string) script { return func(w *redis.Writes) { w.IncrementDecimal("k", digits) } }
	count := func(n int64) script { return func(w *redis.Writes) { w.Increment("k", n) } }
	set := func(text string) script { return func(w *redis.Writes) { w.Set("k", []byte(text)) } }
	url := startRedis(t)
	client, writer := connect(t, url), open(t, url, 0)
	for _, c := range []struct {
		scripts []script
		want    string
		refused []int
	}{
		{[]script{add("19.90"), add("0.10"), add("11.1")}, "31.10", nil},
		{[]script{add("-0.5"), add("0.50")}, "0.00", nil},
		{[]script{add("99999999999999"), add("1"), add("-1e-2")}, "99999999999999.99", nil},
		{[]script{count(2), add("3"), count(1), add("0.5"), count(1)}, "6.5", []int{4}},
		{[]script{count(math.MinInt64 + 1), add("-1"), count(-1), count(1), add("-2")}, "-9223372036854775809", []int{2}},
		{[]script{func(w *redis.Writes) { w.IncrementFloat("k", 0.5) }, add("0.25")}, "0.75", nil},
		{[]script{set("1.25E+7"), add("0.5")}, "12500000.5", nil},
		{[]script{set("1e"), add("1"), set("-12.5e-3"), add("1")}, "0.9875", []int{1}},
		{[]script{set("1x"), add("1"), set(""), add("1"), set("1.2.3"), add("1"), set("+07."), add("1")}, "8", []int{1, 3, 5}},
		{[]script{set("1"), func(w *redis.Writes) { w.IncrementFieldDecimal("k", "f", "1") }}, "1", []int{1}},
	} {
		for _, modelled := range []bool{false, true} {
			scripts := slices.Clone(c.scripts)
			if modelled {
				scripts = append(scripts, func(w *redis.Writes) { w.Delete("other"); w.Increment("other", 1) })
			}
			testkit.Must(t, client.Del(t.Context(), "k").Err())
			refused, _ := commit(t, writer, output(t, 0, scripts...))
			if got := client.Get(t.Context(), "k").Val(); got != c.want || !slices.Equal(refused, c.refused) {
				t.Errorf("got %s and refused %v, want %s and %v", got, refused, c.want, c.refused)
			}
		}
	}

	commit(t, writer, output(t, 0, func(w *redis.Writes) { w.Expire("k", time.Hour) }, add("0.5")))
	if left := client.PTTL(t.Context(), "k").Val(); left < time.Minute {
		t.Errorf("the key expires in %v, want it to keep its hour", left)
	}
	_, err := scripted(redis.Config{URL: url}).Encode(nil, add("1,5"))
	testkit.WantError(t, err, `not "1,5"`)
}

func TestDecimalsFollowTheFloatsThatAnEarlierReleaseSaved(t *testing.T) {
	url := startRedis(t)
	out := output(t, 1, func(w *redis.Writes) { w.IncrementDecimal("k", "0.10"); w.IncrementFieldDecimal("h", "f", "0.10") })
	out.Records = slices.Insert(out.Records, 0, []byte("\x01\f\x01\x01k\x030.5\r\x02\x01h\x01f\x040.25"))
	commit(t, open(t, url, 1), out)
	client := connect(t, url)
	if got := client.Get(t.Context(), "k").Val() + " " + client.HGet(t.Context(), "h", "f").Val(); got != "0.60 0.35" {
		t.Errorf("got %s", got)
	}
}
