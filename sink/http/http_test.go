package http_test

import (
	"context"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"io"
	"log"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
	"time"

	"github.com/sluice/sluice/codec"
	"github.com/sluice/sluice/internal/testing/testkit"
	"github.com/sluice/sluice/sink"
	httpsink "github.com/sluice/sluice/sink/http"
	"github.com/sluice/sluice/sink/sinktest"
)

// The sink promises less, but with a server that remembers keys the suite must see no repeat.
type deduplicated struct{ sink.Sink[sinktest.Record] }

func (d deduplicated) Describe() (sink.Info, error) {
	info, err := d.Sink.Describe()
	info.ExactlyOnce = true
	return info, err
}

func TestConformance(t *testing.T) {
	sinktest.Run(t, func(t *testing.T) sinktest.Target {
		s := serve(t, func(r request, _ http.Header) (int, string) {
			if strings.Contains(r.body, `"bad"`) {
				return http.StatusUnprocessableEntity, ""
			}
			return http.StatusOK, ""
		})
		to := httpsink.New(httpsink.Config{URL: s.URL, BatchSize: 30, BatchBytes: 600}, codec.JSON[sinktest.Record]())
		return sinktest.Target{Sink: deduplicated{to}, Refuses: true, Visible: func() []sinktest.Record { return taken[sinktest.Record](t, s) }}
	})
}

func TestFormats(t *testing.T) {
	for _, c := range []struct {
		config      httpsink.Config
		contentType string
		want        []string
	}{
		{httpsink.Config{BatchSize: 2}, "application/json", []string{"[0,1]", "[2]"}},
		{httpsink.Config{BatchBytes: 1}, "application/json", []string{"[0]", "[1]", "[2]"}},
		{httpsink.Config{Format: httpsink.Lines}, "application/x-ndjson", []string{"0\n1\n2\n"}},
		{httpsink.Config{Format: httpsink.Single, Headers: map[string]string{"content-type": "text/plain"}}, "text/plain", []string{"0", "1", "2"}},
	} {
		s := serve(t, nil)
		c.config.URL = s.URL
		testkit.Must(t, commit(t, numbers(c.config), 0, 1, 2))
		wantEqual(t, s.bodies(), c.want...)
		wantEqual(t, s.requests()[0].Header["Content-Type"], c.contentType)
	}
}

func self(text string) (string, error) { return text, nil }

func TestRecordTextStaysText(t *testing.T) {
	s := serve(t, nil)
	config := httpsink.Config{URL: strings.Replace(s.URL, "//", "//me:p%40ss@", 1) + "/店/a%2Fb/{id}/x?fixed=1&q={q}", Method: http.MethodPut, Format: httpsink.Single}
	to := httpsink.New(config, codec.String(), httpsink.Param("id", self), httpsink.Param("q", self), httpsink.Header("X-Id", self))
	texts := []string{"a b", "?x=1&fixed=2#f", "%2e%2e%2f", "@other:80", "{q}", "..;", "店"}
	testkit.Must(t, commit(t, to, texts...))
	wantEqual(t, s.bodies(), texts...)
	for i, r := range s.requests() {
		user, password, _ := r.BasicAuth()
		wantEqual(t, []string{r.Method, r.URL.Path, r.URL.Query().Get("q"), fmt.Sprint(r.URL.Query()["fixed"]), r.Header.Get("X-Id"), user, password},
			http.MethodPut, "/店/a/b/"+texts[i]+"/x", texts[i], "[1]", texts[i], "me", "p@ss")
		if strings.Count(r.URL.EscapedPath(), "/") != 4 {
			t.Errorf("the path is %s", r.URL.EscapedPath())
		}
	}

	inPath := httpsink.New(httpsink.Config{URL: s.URL + "/{id}", Format: httpsink.Single}, codec.String(), httpsink.Param("id", self))
	inHeader := httpsink.New(httpsink.Config{URL: s.URL, Format: httpsink.Single}, codec.String(), httpsink.Header("X-Id", self))
	for to, texts := range map[sink.Sink[string]][]string{
		inPath:   {"", ".", "..", "../admin", `a\b`, "a\x00", strings.Repeat("a", 9000)},
		inHeader: {"a\r\nX-Admin: 1", "a\n", "\x7f"},
		httpsink.New(httpsink.Config{URL: s.URL}, codec.String()):                         {"1,2", "", `1],[2`},
		httpsink.New(httpsink.Config{URL: s.URL, Format: httpsink.Lines}, codec.String()): {"1\n2", "1\r2", ""},
	} {
		for _, text := range texts {
			if record, err := to.Encode([]byte("kept"), text); err == nil || string(record) != "kept" {
				t.Errorf("%.20q gave %.20q and %v", text, record, err)
			}
		}
	}
}

func TestSettingsAreChecked(t *testing.T) {
	const url = "http://127.0.0.1"
	for want, config := range map[string]httpsink.Config{
		"must begin with http":   {URL: "127.0.0.1/in"},
		"cannot choose the host": {URL: "http://{id}/in"},
		"no parameter of that":   {URL: url + "/{id}"},
		"use POST":               {URL: url, Method: http.MethodGet},
		"use array":              {URL: url, Format: "xml"},
		"cannot be negative":     {URL: url, Concurrency: -1},
		"sends no batches":       {URL: url, Format: httpsink.Single, BatchSize: 2},
		"status 429 is no fault": {URL: url, RefusalStatuses: []int{429}},
		"status 500 is no fault": {URL: url, RefusalStatuses: []int{500}},
		"header Idempotency-Key": {URL: url, Headers: map[string]string{"idempotency-key": "1"}},
		"header Content-Length":  {URL: url, Headers: map[string]string{"Content-Length": "1"}},
		"use https://":           {URL: url, TLS: new(tls.Config)},
	} {
		_, err := numbers(config).Describe()
		testkit.WantError(t, err, want)
	}
	_, err := httpsink.New(httpsink.Config{URL: url}, nil, httpsink.Param[string]("id", nil)).Describe()
	testkit.WantError(t, err, "codec is nil", "{id} is nil", "use the format single", "the URL lacks it")
}

func TestCheckConnectsAndSendsNothing(t *testing.T) {
	plain, secure := serve(t, nil), httptest.NewUnstartedServer(http.HandlerFunc(func(http.ResponseWriter, *http.Request) {}))
	secure.Config.ErrorLog, secure.EnableHTTP2 = log.New(io.Discard, "", 0), true
	secure.StartTLS()
	defer secure.Close()
	trusting := httpsink.Config{URL: secure.URL, TLS: &tls.Config{RootCAs: x509.NewCertPool()}}
	trusting.TLS.RootCAs.AddCert(secure.Certificate())
	check := func(config httpsink.Config) error { return numbers(config).Check(t.Context(), sink.Job{}) }

	testkit.Must(t, errors.Join(check(httpsink.Config{URL: plain.URL}), check(trusting), commit(t, numbers(trusting), 1)))
	wantEqual(t, plain.bodies())
	testkit.WantError(t, check(httpsink.Config{URL: secure.URL}), sink.ErrPermanent.Error(), "authority")
	testkit.WantError(t, check(httpsink.Config{URL: strings.Replace(plain.URL, "http", "https", 1)}), sink.ErrPermanent.Error(), "does not speak TLS")
	plain.Close()
	if err := check(httpsink.Config{URL: plain.URL}); err == nil || errors.Is(err, sink.ErrPermanent) {
		t.Errorf("an outage gave %v", err)
	}
}

func TestSecretsStayOutOfErrorsAndRecords(t *testing.T) {
	wantHidden := func(err error, parts ...string) {
		t.Helper()
		// The last is the start of the user and password in base64.
		testkit.WantError(t, err, parts...)
		if strings.Contains(err.Error(), "hush") || strings.Contains(err.Error(), "aHVzaD") {
			t.Errorf("a secret shows in: %v", err)
		}
	}
	for _, url := range []string{"hush", "ftp://hush", "http://u:hush/1@127.0.0.1", "http://hush:1/2@127.0.0.1", "http://hush:1#2@127.0.0.1", "http://u:hush%zz@127.0.0.1", "http://127.0.0.1/hush%", "http://127.0.0.1/?k=hush\n", "http://127.0.0.1/{hush}"} {
		_, err := numbers(httpsink.Config{URL: url}).Describe()
		wantHidden(err, "URL")
	}
	for _, headers := range []map[string]string{{"Authorization: hush": ""}, {"X-Key": "hush\n"}} {
		_, err := numbers(httpsink.Config{URL: "http://127.0.0.1", Headers: headers}).Describe()
		wantHidden(err, "header")
	}

	for _, status := range []int{http.StatusBadRequest, http.StatusUnauthorized, http.StatusFound, http.StatusBadGateway} {
		s := serve(t, func(r request, h http.Header) (int, string) {
			h.Set("Location", "/hush6%")
			return status, fmt.Sprint("cents is missing ", r.RequestURI, r.URL.Query(), r.Header["Authorization"], strings.ReplaceAll(r.Header.Get("X-Key"), "/", `\/`))
		})
		to := numbers(httpsink.Config{URL: strings.Replace(s.URL, "//", "//hush1:hush2@", 1) + "/hush3?k=a%2Bhush4", Headers: map[string]string{"X-Key": "hush5/hush7"}})
		err := commit(t, to, 1)
		wantHidden(err, fmt.Sprint(status), s.URL)
		if status == http.StatusBadRequest {
			testkit.WantError(t, err, "cents is missing")
		}
		s.Close()
		wantHidden(commit(t, to, 1), s.URL)
		wantHidden(to.Check(t.Context(), sink.Job{}), s.URL)
		wantEqual(t, output(t, to, 1, 7).Records[0], 1, 0, '7')
	}
}

func TestASilentServerTimesOut(t *testing.T) {
	s := serve(t, func(r request, _ http.Header) (int, string) {
		<-r.Context().Done()
		return http.StatusOK, ""
	})
	if err := commit(t, numbers(httpsink.Config{URL: s.URL, Timeout: 20 * time.Millisecond}), 1); err == nil || errors.Is(err, sink.ErrPermanent) {
		t.Errorf("got %v", err)
	}
}

func TestAReplacedOwnerStopsBetweenRequests(t *testing.T) {
	s, task := serve(t, nil), taskNamed("a")
	task.Held = func(context.Context) error {
		if len(s.requests()) > 0 {
			return errors.New("fenced")
		}
		return nil
	}
	to := numbers(httpsink.Config{URL: s.URL, BatchSize: 1})
	testkit.WantError(t, open(t, to, task).Commit(t.Context(), output(t, to, 1, 1, 2)), "fenced")
	wantEqual(t, s.bodies(), "[1]")
}

func TestSavedRecordsThatCannotBeSent(t *testing.T) {
	to := httpsink.New(httpsink.Config{URL: serve(t, nil).URL + "/{id}", Format: httpsink.Single}, codec.String(), httpsink.Param("id", self))
	for record, want := range map[string]string{"\x02\x00a": "later release", "\x01p\x09id": "damaged", "\x01p\x02id\x01a": "damaged", "\x01\x00a": "before the URL had the parameter {id}"} {
		err := open(t, to, taskNamed("a")).Commit(t.Context(), sink.Output{Records: [][]byte{[]byte(record)}})
		testkit.WantError(t, err, sink.ErrPermanent.Error(), want)
	}
}
