package status

import (
	"bytes"
	"cmp"
	"context"
	"crypto/sha256"
	"crypto/subtle"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"strings"
	"time"

	"github.com/sluice/sluice/internal/engine"
	"github.com/sluice/sluice/internal/engine/reads"
)

// Reads turns on reads by key over the network, which show users' data.
type Reads struct {
	// Token is what clients, and the job's other workers, send as "Authorization: Bearer TOKEN". It has at least 16 characters.
	Token string
	// Address is the URL at which the other workers reach this handler. A job with one worker needs none.
	Address string
	// Client asks the other workers. The default uses no proxy, and follows no redirect.
	Client *http.Client
}

// rowServer answers reads, and takes them to other workers.
type rowServer struct {
	Reads
	*engine.Core
}

// maxSavedKey bounds the key that a worker is asked for by another.
const maxSavedKey = 1 << 20

func (r Reads) addTo(mux *http.ServeMux, core *engine.Core) error {
	if err := cmp.Or(reads.CheckToken(r.Token), reads.CheckAddress(r.Address)); err != nil {
		return err
	}
	if r.Client == nil {
		r.Client = &http.Client{
			Transport:     &http.Transport{MaxIdleConnsPerHost: 64, IdleConnTimeout: time.Minute},
			CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse },
		}
	}
	s := rowServer{r, core}
	core.Reads.Connect(r.Address, s.forward)
	mux.Handle("GET /rows/{stage}", s.guarded(s.forUser))
	mux.Handle("POST /rows/{stage}", s.guarded(s.forWorker))
	return nil
}

func readsAreOff(w http.ResponseWriter, _ *http.Request) {
	answer(w, http.StatusForbidden, "reads by key are off; give the job a token for them")
}

func (s rowServer) guarded(serve http.HandlerFunc) http.HandlerFunc {
	wanted := sha256.Sum256([]byte(s.Token))
	return func(w http.ResponseWriter, r *http.Request) {
		scheme, token, _ := strings.Cut(r.Header.Get("Authorization"), " ")
		if given := sha256.Sum256([]byte(token)); !strings.EqualFold(scheme, "Bearer") || subtle.ConstantTimeCompare(given[:], wanted[:]) != 1 {
			w.Header().Set("WWW-Authenticate", "Bearer")
			answer(w, http.StatusUnauthorized, "send the job's token for reads, as Authorization: Bearer TOKEN")
			return
		}
		serve(w, r)
	}
}

func (s rowServer) forUser(w http.ResponseWriter, r *http.Request) {
	stage, err := s.Graph.Offered(r.PathValue("stage"))
	var keys []string
	if err == nil {
		keys, err = stage.ParseKey(r.URL.Query()["key"])
	}
	if err != nil {
		answer(w, http.StatusBadRequest, err.Error())
		return
	}
	for _, key := range keys {
		saved, found, err := s.Core.Reads.Get(r.Context(), stage, key)
		var row []byte
		if found && err == nil {
			row, err = stage.Show(key, saved)
		}
		if err != nil {
			answer(w, http.StatusServiceUnavailable, err.Error())
			return
		} else if found {
			w.Header().Set("Content-Type", "application/json")
			_, _ = w.Write(append(row, '\n')) // only the client can fail it
			return
		}
	}
	answer(w, http.StatusNotFound, "the key has no row")
}

// forWorker deals in saved keys and rows. It has a status of its own for no row, which a wrong address would not give.
func (s rowServer) forWorker(w http.ResponseWriter, r *http.Request) {
	stage := s.Graph.Readable(r.PathValue("stage"))
	key, err := io.ReadAll(http.MaxBytesReader(w, r.Body, maxSavedKey))
	if stage == nil || err != nil {
		answer(w, http.StatusBadRequest, "this worker's job has no such stage, or the key is too long")
		return
	}
	switch result, err := s.Core.Reads.Try(r.Context(), stage, string(key), false); {
	case err != nil:
		answer(w, http.StatusServiceUnavailable, err.Error())
	case result.Found:
		w.Header().Set("Content-Type", savedRow)
		_, _ = io.WriteString(w, result.Row) // only the client can fail it
	default:
		w.Header().Set("Content-Type", savedRow)
		w.WriteHeader(http.StatusNotFound)
	}
}

const savedRow = "application/x-sluice-row"

// forward takes a worker that does not answer for one that is being replaced.
func (s rowServer) forward(ctx context.Context, address string, read reads.Request) (reads.Result, error) {
	if read.From.Settles { // The others wait for a checkpoint, however far off that is.
		var cancel context.CancelFunc
		ctx, cancel = context.WithTimeout(ctx, 3*time.Second)
		defer cancel()
	}
	request, err := http.NewRequestWithContext(ctx, http.MethodPost, strings.TrimSuffix(address, "/")+"/rows/"+url.PathEscape(read.From.Stage), strings.NewReader(read.Key))
	if err != nil {
		return reads.Result{}, err
	}
	request.Header.Set("Authorization", "Bearer "+s.Token)
	response, err := s.Client.Do(request)
	if err != nil {
		return reads.Result{}, errors.Join(reads.ErrNotHere, err)
	}
	defer response.Body.Close()
	body, err := io.ReadAll(response.Body)
	if err == nil && response.Header.Get("Content-Type") == savedRow {
		return reads.Result{Row: string(body), Found: response.StatusCode == http.StatusOK}, nil
	} else if err != nil || response.StatusCode == http.StatusServiceUnavailable {
		return reads.Result{}, errors.Join(reads.ErrNotHere, err)
	}
	return reads.Result{}, fmt.Errorf("the worker at %s answers %s: %.200s", address, response.Status, bytes.TrimSpace(body))
}
