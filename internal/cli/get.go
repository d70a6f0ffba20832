package cli

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"net"
	"net/http"
	"net/url"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/sluice/sluice/checkpoint"
	"github.com/sluice/sluice/internal/engine"
	"github.com/sluice/sluice/internal/engine/admin"
	"github.com/sluice/sluice/internal/engine/reads"
	"github.com/sluice/sluice/internal/jobfile"
	"github.com/sluice/sluice/pipelines/job"
)

func (a *app) getCommand() *cobra.Command {
	var address string
	command := &cobra.Command{
		Use:   "get FILE STAGE [KEY...]",
		Short: "Print one row of a running job's aggregate or served table",
		Long: `Print the row that a key has in a running job, as of its last checkpoint. The stage is an aggregate with no
window, or a serve step. A key of several parts takes one argument for each. The exit code is 1 if it has no row.

The job needs a token under reads, and its workers --listen. They are found through the checkpoint store. A running
job locks a store that is a local file, so give --url or the job's reads.address then.`,
		Example:           "  sluice get job.yaml balances 7\n  sluice get job.yaml revenue Zhejiang --url http://127.0.0.1:9464",
		ValidArgsFunction: completeJobFiles,
		Args: func(command *cobra.Command, args []string) error {
			if len(args) < 2 {
				return fmt.Errorf("give a job file, a stage and a key, as in: %s job.yaml balances 7", command.CommandPath())
			}
			return reads.CheckAddress(address)
		},
		RunE: func(command *cobra.Command, args []string) error {
			file, err := a.load(args[0], job.Options{Logger: slog.New(slog.DiscardHandler)})
			if err != nil {
				return err
			}
			stage, err := engine.CoreOf(file.Pipeline).Graph.Offered(args[1])
			if err == nil {
				_, err = stage.ParseKey(args[2:])
			}
			if err == nil && file.Reads() == nil {
				err = errors.New("reads by key are off, since they show users' data; add reads: {token: \"${READ_TOKEN}\"} to the job, and run it with --listen")
			}
			if err != nil {
				return err
			}
			return failed(a.get(command.Context(), file, address, "/rows/"+url.PathEscape(args[1])+"?"+url.Values{"key": args[2:], "job": {nameOf(file)}}.Encode()))
		},
	}
	command.Flags().StringVar(&address, "url", "", "ask the worker at this address, such as http://127.0.0.1:9464")
	return command
}

func (a *app) get(ctx context.Context, file *jobfile.File, address, target string) error {
	addresses, err := workersOf(ctx, file, address)
	for _, worker := range addresses {
		var isAnswered bool
		if isAnswered, err = a.ask(ctx, strings.TrimSuffix(worker, "/")+target, file.Reads().Token); isAnswered {
			break
		}
	}
	return err
}

func workersOf(ctx context.Context, file *jobfile.File, given string) ([]string, error) {
	if given != "" {
		return []string{given}, nil
	}
	spec, err := engine.CoreOf(file.Pipeline).Spec()
	if err != nil {
		return nil, err
	}
	addresses, err := admin.AddressesOf(ctx, spec)
	switch isLocked := errors.Is(err, checkpoint.ErrLocked); {
	case isLocked && file.Reads().Address != "":
		return []string{file.Reads().Address}, nil
	case isLocked:
		return nil, errors.New("the running job has its store locked; give --url the address of its --listen, as in --url http://127.0.0.1:9464")
	case len(addresses) == 0:
		return nil, cmp.Or(err, errors.New("no worker of the job is running; start one with sluice run and --listen"))
	}
	return addresses, err
}

// ask follows no redirect and uses no proxy, so that the token goes only where it is meant to.
func (a *app) ask(ctx context.Context, target, token string) (isAnswered bool, _ error) {
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, target, http.NoBody)
	if err != nil {
		return false, err
	}
	request.Header.Set("Authorization", "Bearer "+token)
	response, err := (&http.Transport{DialContext: (&net.Dialer{Timeout: 5 * time.Second}).DialContext, DisableKeepAlives: true}).RoundTrip(request)
	if err != nil {
		return false, fmt.Errorf("the worker at %s does not answer: %w", request.URL.Host, err)
	}
	defer response.Body.Close()
	body, err := io.ReadAll(response.Body)
	if err != nil {
		return false, err
	} else if response.StatusCode != http.StatusOK {
		return true, fmt.Errorf("%.500s", bytes.TrimSpace(body))
	}
	_, err = fmt.Fprintf(a.stdout, "%s\n", harmlessLines(bytes.TrimSpace(body)))
	return true, err
}
