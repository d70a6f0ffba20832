package cli

import (
	"cmp"
	"errors"
	"fmt"
	"log/slog"
	"net"
	"net/http"
	"os"
	"strconv"
	"time"

	"github.com/spf13/cobra"

	"github.com/sluice/sluice/internal/jobfile"
	statuspage "github.com/sluice/sluice/pipelines/status"
)

// A listenAddress is the value of --listen.
type listenAddress string

func (l *listenAddress) addTo(command *cobra.Command, usage string) {
	command.Flags().Var(l, "listen", usage)
	_ = command.RegisterFlagCompletionFunc("listen", cobra.NoFileCompletions) // the flag exists
}

func (l *listenAddress) String() string { return string(*l) }
func (*listenAddress) Type() string     { return "HOST:PORT" }

func (l *listenAddress) Set(address string) error {
	_, port, _ := net.SplitHostPort(address)
	if _, err := strconv.ParseUint(port, 10, 16); err != nil {
		return errors.New("give a host and a port, such as 127.0.0.1:9464")
	}
	*l = listenAddress(address)
	return nil
}

// A listener holds its port before there is anything to show, so that a taken one fails a command early.
type listener struct {
	net.Listener
	server http.Server
}

func (l listenAddress) listen() (*listener, error) {
	socket, err := net.Listen("tcp", string(l))
	if err != nil {
		return nil, fmt.Errorf("%w; give --listen a free port on an address of this machine", err)
	}
	return &listener{Listener: socket, server: http.Server{ReadTimeout: 10 * time.Second, WriteTimeout: 30 * time.Second, IdleTimeout: 2 * time.Minute}}, nil
}

func (l *listener) url() string { return "http://" + l.Addr().String() + "/" }

// address is the URL at which other machines reach the listener, if any can.
func (l *listener) address() string {
	own := l.Addr().(*net.TCPAddr)
	if host, err := os.Hostname(); err == nil && own.IP.IsUnspecified() {
		return "http://" + net.JoinHostPort(host, strconv.Itoa(own.Port))
	}
	return l.url()
}

func (l *listener) readsOf(file *jobfile.File) *statuspage.Reads {
	if reads := file.Reads(); reads != nil {
		return &statuspage.Reads{Token: reads.Token, Address: cmp.Or(reads.Address, l.address())}
	}
	return nil
}

// show serves jobs that are yet to run.
func (l *listener) show(files []*jobfile.File, areSeveral bool, log *slog.Logger) (err error) {
	var jobs []statuspage.Job
	for _, file := range files {
		jobs = append(jobs, statuspage.Job{Pipeline: file.Pipeline, Reads: l.readsOf(file)})
	}
	switch {
	case areSeveral:
		l.server.Handler, err = statuspage.HandlerOfJobs(jobs...)
	case jobs[0].Reads == nil:
		l.server.Handler, err = statuspage.Handler(jobs[0].Pipeline)
	default:
		l.server.Handler, err = statuspage.HandlerWithReads(jobs[0].Pipeline, *jobs[0].Reads)
	}
	if err != nil {
		return err
	}
	l.server.ErrorLog = slog.NewLogLogger(log.Handler(), slog.LevelWarn)
	log.Info("serving the status page", "url", l.url())
	go func() {
		if err := l.server.Serve(l.Listener); !errors.Is(err, http.ErrServerClosed) {
			log.Warn("the status page is no longer served", "error", err)
		}
	}()
	return nil
}

func (l *listener) close() {
	_ = l.server.Close()
	_ = l.Close() // in case it never served
}
