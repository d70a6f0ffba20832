package http

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"slices"
	"strconv"
	"strings"
	"time"
	"unicode"

	"github.com/sluice/sluice/internal/backoff"
)

const (
	// maxResponse is how much of a response is read. A longer one costs its connection.
	maxResponse = 64 << 10
	// maxPause keeps one wrong header from stopping a job for days.
	maxPause = time.Hour
)

// A rejection is a response that blames what the request holds.
type rejection struct{ error }

func (e *endpoint) newRequest(records [][]byte, k key) (*http.Request, error) {
	var parts map[slot]string
	body := make([]byte, 0, sizeOf(records))
	for i, record := range records {
		own, data, err := decode(record)
		parts = own
		if err != nil {
			return nil, err
		}
		switch {
		case e.Format == Single:
			body = append(body, data...)
		case e.Format == Lines:
			body = append(append(body, data...), '\n')
		case i == 0:
			body = append(append(body, '['), data...)
		default:
			body = append(append(body, ','), data...)
		}
	}
	if e.Format == Array {
		body = append(body, ']')
	}
	target, err := e.address.fill(parts)
	if err != nil {
		return nil, permanent(err)
	}
	request, err := http.NewRequest(e.Method, target, bytes.NewReader(body))
	if err != nil {
		return nil, permanent(errors.New("the URL is malformed"))
	}
	request.Header = e.header.Clone()
	for s, value := range parts {
		if s.kind == headerPart && value != "" {
			request.Header.Set(s.name, value)
		}
	}
	request.Header.Set(e.IdempotencyHeader, k.String())
	return request, nil
}

// sizeOf is at least the size of the records' body, since the two bytes before each cover the punctuation.
func sizeOf(records [][]byte) (size int64) {
	for _, record := range records {
		size += int64(len(record))
	}
	return size
}

// send uses no [http.Client], which follows redirects and puts the URL into its errors.
func (e *endpoint) send(ctx context.Context, request *http.Request) (*rejection, error) {
	ctx, cancel := context.WithTimeoutCause(ctx, e.Timeout, errTimeout)
	defer cancel()
	response, err := e.transport.RoundTrip(request.WithContext(ctx))
	if errors.Is(err, errTimeout) || backoff.TimedOut(err) {
		err = fmt.Errorf("%w (%s)", err, backoff.TimeoutHint(e.Timeout))
	}
	if err != nil {
		return nil, fmt.Errorf("%s %v: %s", e.Method, e.address, e.hide(err.Error()))
	}
	defer response.Body.Close()
	// The status has said it all, so a body that breaks off changes nothing.
	body, err := io.ReadAll(io.LimitReader(response.Body, maxResponse))
	if response.StatusCode/100 == 2 {
		return nil, nil
	}
	if err != nil || len(body) == maxResponse {
		body = body[:bytes.LastIndexFunc(body, unicode.IsSpace)+1] // half a secret would not be recognized
	}
	return e.judge(response, string(body))
}

var errTimeout = errors.New("no response within the timeout")

func (e *endpoint) judge(response *http.Response, body string) (*rejection, error) {
	status := response.StatusCode
	err := fmt.Errorf("%s %v: %s", e.Method, e.address, strings.TrimSpace(fmt.Sprint("status ", status, " ", http.StatusText(status))))
	wait, asked := retryAfter(response.Header)
	switch {
	// With Retry-After, 413 says that the server is full for now.
	case slices.Contains(e.RefusalStatuses, status) && (!asked || status != http.StatusRequestEntityTooLarge):
		body = strings.TrimSpace(e.hide(body))
		if body != "" {
			err = fmt.Errorf("%w: %.300q", err, body)
		}
		return &rejection{err}, nil
	case status < 400:
		return nil, permanent(fmt.Errorf("%w; redirects are not followed, so give the URL that they lead to", err))
	case asked:
		e.pause(wait)
		return nil, fmt.Errorf("%w; the server asks for a pause of %v", err, wait.Round(time.Second))
	case status == http.StatusConflict:
		return nil, fmt.Errorf("%w; if this endpoint means that the record is bad, add 409 to the refusal statuses", err)
	case status >= 500, status == http.StatusRequestTimeout, status == http.StatusTooEarly, status == http.StatusTooManyRequests:
		return nil, err
	case status == http.StatusUnauthorized, status == http.StatusForbidden, status == http.StatusProxyAuthRequired:
		return nil, permanent(fmt.Errorf("%w; check the credentials and their rights", err))
	}
	return nil, permanent(fmt.Errorf("%w; check the URL, the method, the format and the headers", err))
}

// retryAfter measures a date by the server's own clock, if the response shows it.
func retryAfter(header http.Header) (wait time.Duration, asked bool) {
	text := header.Get("Retry-After")
	if seconds, err := strconv.ParseUint(text, 10, 32); err == nil || errors.Is(err, strconv.ErrRange) {
		return min(time.Duration(seconds)*time.Second, maxPause), true
	}
	until, err := http.ParseTime(text)
	if err != nil {
		return 0, false
	}
	now, err := http.ParseTime(header.Get("Date"))
	if err != nil {
		now = time.Now()
	}
	return min(max(until.Sub(now), 0), maxPause), true
}
