//go:build integration

package status_test

import (
	"context"
	"errors"
	"net/http"
	"net/http/httptest"
	"os/exec"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/chromedp/chromedp"

	"github.com/sluice/sluice/codec"
	"github.com/sluice/sluice/internal/testing/testkit"
	"github.com/sluice/sluice/operators"
	"github.com/sluice/sluice/pipelines"
	"github.com/sluice/sluice/rocketmq/rocketmqtest"
	"github.com/sluice/sluice/source/pull"
)

type browser struct {
	t       *testing.T
	tab     context.Context
	console testkit.Log
}

func openPage(t *testing.T, url string) *browser {
	path, err := exec.LookPath("chromium")
	if err != nil {
		t.Fatal("Chromium is missing; install Debian's chromium")
	}
	// Chromium's sandbox does not start as root, which the tests are in their namespace.
	allocator, cancel := chromedp.NewExecAllocator(context.WithoutCancel(t.Context()), append(chromedp.DefaultExecAllocatorOptions[:], chromedp.ExecPath(path), chromedp.NoSandbox)...)
	t.Cleanup(cancel)
	b := &browser{t: t}
	b.tab, cancel = chromedp.NewContext(allocator)
	t.Cleanup(cancel)
	messages := chromedp.Console(b.tab)
	go func() {
		for message, err := range messages {
			if err != nil {
				return
			}
			b.console.Logger().Info(message.String())
		}
	}()
	testkit.Must(t, chromedp.Do(b.tab, chromedp.Navigate(url)))
	t.Cleanup(func() {
		if t.Failed() {
			t.Logf("the page:\n%s\nits console:\n%s", b.text("body"), &b.console)
		}
	})
	return b
}

func evaluate[T any](b *browser, expression string) T {
	b.t.Helper()
	value, err := chromedp.Run(b.tab, chromedp.Evaluate[T](expression))
	testkit.Must(b.t, err)
	return value
}

func (b *browser) text(selector string) string {
	return evaluate[string](b, "document.querySelector(`"+selector+"`)?.innerText ?? ''")
}

func (b *browser) await(selector, part string) {
	b.t.Helper()
	testkit.Await(b.t, selector+" shows "+part, func() bool { return strings.Contains(b.text(selector), part) })
}

func TestThePageInChromium(t *testing.T) {
	const markup = `<script>document.title="ran"</script><img src=x>`
	cluster := testkit.Open(t, rocketmqtest.Start, rocketmqtest.Config{})
	cluster.CreateTopic("texts", 2)
	send := func(text string) { cluster.Brokers()[0].Append("texts", 0, rocketmqtest.Message{Body: []byte(text)}) }
	testkit.Start(t, func(ctx context.Context) error {
		// The rate changes each second, or the page's rates would have no cause to move.
		for ticks, n := time.Tick(10*time.Millisecond), 0; ctx.Err() == nil; n++ {
			for range 1 + n/100%3 {
				send("hello")
			}
			<-ticks
		}
		return nil
	})

	var delay atomic.Int64
	r := newRig(t)
	r.config.SkipBadRecords = true
	p := pipelines.New(r.config)
	texts := pipelines.From(p, "in", pull.New(pull.Config{NameServers: cluster.NameServers(), Topic: "texts", Group: "lengths"}, codec.String()))
	lengths := operators.Map(texts, "<b>length</b>", func(text string) (int, error) {
		if text != "hello" {
			return 0, errors.New("cannot read " + text)
		}
		return len(text), nil
	})
	pipelines.To(totals(lengths, sum), "out", slowSink{r.table.Via(nil), func() time.Duration { return time.Duration(delay.Load()) }})
	server := httptest.NewServer(http.StripPrefix("/job", startWatched(t, p).handler))
	defer server.Close()
	b := openPage(t, server.URL+"/job/")

	b.await("#headline", "Keeping up")
	for _, moving := range []string{"#read", "#written", `[data-stage="out"] .in`, "#queues tbody", "#checkpoints tbody"} {
		before := b.text(moving)
		testkit.Await(t, moving+" moves", func() bool { return b.text(moving) != before })
	}
	testkit.Await(t, "three lines are plotted", func() bool { return evaluate[int](b, `document.querySelectorAll("polyline").length`) == 3 })
	b.await("#queues", "this worker")
	if links, marked := evaluate[int](b, `document.querySelectorAll("#links path").length`), b.text(".bottleneck"); links != 3 || marked != "" {
		t.Errorf("got %d links and the bottleneck %q", links, marked)
	}

	send(markup)
	b.await("#errors", "cannot read "+markup)
	b.await("#graph", "<b>length</b>")
	if made, title := evaluate[int](b, `document.querySelectorAll("main script, main img, h3 b").length`), evaluate[string](b, "document.title"); made > 0 || title != "test · Sluice" {
		t.Errorf("text became %d elements, and the title is %q", made, title)
	}

	delay.Store(int64(2 * time.Second))
	b.await(`.bottleneck[data-stage="out"]`, "bottleneck")
	b.await("#verdict", "The bottleneck is “out”")
	delay.Store(0)
	b.await("#headline", "Keeping up")

	// A file from elsewhere, which the policy refuses, would show here too.
	if messages := b.console.String(); messages != "" {
		t.Errorf("the console has %s", messages)
	}
	server.Close()
	b.await("#headline", "does not answer")
}
