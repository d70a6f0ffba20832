//go:build integration

package status_test

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"maps"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/chromedp/chromedp"

	"github.com/sluice/sluice/codec"
	"github.com/sluice/sluice/internal/observe"
	"github.com/sluice/sluice/internal/testing/testkit"
	"github.com/sluice/sluice/operators"
	"github.com/sluice/sluice/pipelines"
	"github.com/sluice/sluice/rocketmq/rocketmqtest"
	httpsink "github.com/sluice/sluice/sink/http"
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
	if made, title := evaluate[int](b, `document.querySelectorAll("main script, main img, h3 b").length`), evaluate[string](b, "document.title"); made > 0 || !strings.HasSuffix(title, "test · Sluice") {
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
	b.await("#detail", "may have failed")
	b.await("#detail", "sluice status")
}

// awaitVerdict is for a scene in real time.
func (w *worker) awaitVerdict(start string) *worker {
	testkit.Await(w.t, "the verdict is "+start, func() bool { return strings.HasPrefix(w.status().Verdict.Headline, start) })
	return w
}

// A step that waits holds a lock, and the clock of a bubble would then stand still.
var liveScenes = map[string]scene{
	"bursts into a rate limit": {func(r *rig) *worker {
		w := r.start(func(in pipelines.Stream[int]) { r.copying(operators.RateLimit(in, "limit", 100)) })
		bursts, looks := time.Tick(8*time.Second), time.Tick(250*time.Millisecond)
		for sent := 1; sent <= 4; sent++ {
			r.topic.Append(0, numbers(0, 1400)...)
			for isDue := false; !isDue; {
				select {
				case <-bursts:
					isDue = true
				case <-looks:
				}
				if got := w.status().Verdict; sent > 2 && !strings.HasPrefix(got.Headline, "Falling behind") {
					r.t.Fatalf("got %v after burst %d", got, sent)
				}
			}
		}
		return w
	}, observe.Warning, `^Falling behind: [\d,]+ messages and \d+ s of lag. The bottleneck is “limit”`, nil},

	"one burst into a rate limit": {func(r *rig) *worker {
		w := r.start(func(in pipelines.Stream[int]) { r.copying(operators.RateLimit(in, "limit", 100)) })
		r.topic.Append(0, numbers(0, 4000)...)
		return w.awaitVerdict("Catching up")
	}, observe.Warning, `^Catching up`, nil},

	"a slow step after a window": {func(r *rig) *worker {
		over := r.t.Context()
		w := r.start(func(in pipelines.Stream[int]) {
			seconds := operators.Aggregate(operators.KeyBy(in, func(n int) int { return n }), "seconds", operators.Tumbling(time.Second), operators.Count[int]())
			r.copying(operators.Map(seconds, "slow", func(operators.Windowed[int, int64]) (int, error) { return 0, waitOut(over) }))
		})
		r.flow()
		return w.awaitVerdict("Held up")
	}, observe.Warning, `^Held up at “slow”: [\d,]+ messages and \d+ s of lag`, map[string]string{".bottleneck": "slow"}},

	"an HTTP sink that hangs": {func(r *rig) *worker {
		over := r.t.Context()
		hook := httptest.NewServer(http.HandlerFunc(func(http.ResponseWriter, *http.Request) { _ = waitOut(over) }))
		r.t.Cleanup(hook.Close)
		w := r.start(func(in pipelines.Stream[int]) {
			pipelines.To(in, "hook", httpsink.New(httpsink.Config{URL: hook.URL, Timeout: 6 * time.Second}, codec.JSON[int]()))
		})
		r.flow()
		return w.awaitVerdict("Held up")
	}, observe.Bad, `^Held up at “hook”: .*\d+ s`, map[string]string{".bottleneck": "hook", "#troubles": `sink "hook"`}},
}

func waitOut(test context.Context) error {
	<-test.Done()
	return nil
}

// The page gets the status that each scene has ended with.
func TestThePageShowsEachSceneAtBothWidths(t *testing.T) {
	var status atomic.Pointer[[]byte]
	files := startWatched(t, newRig(t).build(newRig(t).copying)).handler
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if data := status.Load(); data != nil && r.URL.Path == "/status" {
			_, _ = w.Write(*data)
			return
		}
		files.ServeHTTP(w, r)
	}))
	defer server.Close()
	b := openPage(t, server.URL)
	var ended sync.Map
	testkit.Together(t, liveScenes, func(t *testing.T, s scene) { ended.Store(s.verdict, s.play(newRig(t)).get("/status").Body.Bytes()) })
	all := maps.Clone(scenes)
	maps.Copy(all, liveScenes)
	for name, scene := range all {
		if data, found := ended.Load(scene.verdict); found {
			status.Store(new(data.([]byte)))
		} else if liveScenes[name].play == nil {
			inBubble(t, func(_ *testing.T, r *rig) { status.Store(new(scene.play(r).get("/status").Body.Bytes())) })
		}
		for _, width := range []int64{1280, 390} {
			testkit.Must(t, chromedp.Do(b.tab, chromedp.EmulateViewport(width, 844), chromedp.Navigate(server.URL)))
			b.await("#job", "test")
			b.screenshot(fmt.Sprint(name, " ", width))
			if !regexp.MustCompile(strings.TrimSuffix(scene.verdict, "$")).MatchString(b.text("#verdict." + string(scene.tone))) {
				t.Errorf("%s: the verdict is %q", name, b.text("#verdict"))
			}
			for selector, pattern := range scene.page {
				if text := b.text(selector); !regexp.MustCompile(pattern).MatchString(text) {
					t.Errorf("%s: %s shows %q at %d px", name, selector, text, width)
				}
			}
			if title := evaluate[string](b, "document.title"); (title == "test · Sluice") != (scene.tone == observe.Good) {
				t.Errorf("%s: the title is %q", name, title)
			}
			const unreadable = `[...document.querySelectorAll(".stage, .panel, #queues tr")].filter(e =>
				e.getBoundingClientRect().right > innerWidth || e.tagName === "TR" && e.offsetHeight > 30).map(e => e.innerText).slice(0, 3).join()`
			if text := evaluate[string](b, unreadable); text != "" {
				t.Errorf("%s: at %d px these are off the screen or wrap: %s", name, width, text)
			}
		}
	}
}

var screenshots = flag.String("screenshots", "", "a folder for pictures of the page")

func (b *browser) screenshot(name string) {
	if *screenshots != "" {
		picture, err := chromedp.Run(b.tab, chromedp.FullScreenshot(100))
		testkit.Must(b.t, err)
		testkit.Must(b.t, os.WriteFile(filepath.Join(*screenshots, name+".png"), picture, 0o600))
	}
}
