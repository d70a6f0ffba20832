package cli

import (
	"cmp"
	"errors"
	"fmt"

	"github.com/spf13/cobra"

	"github.com/sluice/sluice/codec"
	"github.com/sluice/sluice/internal/jobfile/build"
	"github.com/sluice/sluice/pipelines"
	"github.com/sluice/sluice/pipelines/job"
)

func (a *app) redriveCommand() *cobra.Command {
	var options job.Options
	command := &cobra.Command{
		Use:   "redrive FILE LETTERS",
		Short: "Send dead letters through a mended job again",
		Long: `Read the messages that dead letters name from their queues again, and send each through all the
job's steps, with its state, to its sinks. Every worker must be stopped, and no offset moves.

LETTERS has a letter on each line, as the job wrote it; - is standard input. Until the job next
runs, no message is sent twice.`,
		Example: "  sluice redrive job.yaml letters.jsonl\n  sluice tail --topic orders-dead -n 100 | sluice redrive job.yaml -",
		Args:    jobFileAnd("a file of dead letters", "letters.jsonl"),
		RunE: func(command *cobra.Command, args []string) error {
			p, err := a.loadQuietly(args[0], options)
			if err != nil {
				return err
			}
			letters, err := a.readLetters(args[1])
			if err != nil {
				return failure{err}
			}
			count, err := p.Redrive(command.Context(), letters)
			if err != nil {
				return failure{err}
			}
			fmt.Fprintf(a.stderr, "%s sent again: %s bad, %s late\n", counted(count.Sent, "message"), grouped(count.Failed), grouped(count.Late))
			if count.Repeated > 0 {
				fmt.Fprintf(a.stderr, "%s had already been sent; to send them once more, let the job run first\n", counted(count.Repeated, "message"))
			}
			if count.Computed > 0 {
				fmt.Fprintf(a.stderr, "%s left out, since each is of a computed row, or of a message that a total has already\n", counted(count.Computed, "letter"))
			}
			return nil
		},
	}
	addDropState(command, &options)
	return command
}

// A letter is as much of a dead letter as decides which message is sent.
type letter struct {
	Stage   string `json:"stage"`
	Error   string `json:"error"`
	Source  string `json:"source"`
	QueueID string `json:"queue_id"`
	Offset  *int64 `json:"offset"`
	Record  string `json:"record"`
}

func parseLetter(line []byte) (l letter, _ error) {
	body, _, err := build.Unwrap(line)
	if err != nil {
		return l, err
	}
	switch err := codec.JSON[letter]().Decode(body, &l); {
	case err != nil:
		return l, err
	case l.Stage == "":
		return l, errors.New("it has no stage")
	case l.QueueID != "" && l.Offset == nil:
		return l, errors.New("it has no offset")
	}
	return l, nil
}

func (a *app) readLetters(path string) (letters []pipelines.DeadLetter, _ error) {
	for lines, err := range linesOf([]string{path}, a.stdin) {
		if err != nil {
			return nil, err
		}
		for _, line := range lines {
			l, err := parseLetter(line)
			if err != nil {
				return nil, fmt.Errorf("letter %d, %.60q, is not one that a job wrote: %w; each line must be a JSON object with stage, source, queue_id and offset", len(letters)+1, line, err)
			}
			letters = append(letters, pipelines.DeadLetter{Stage: l.Stage, Error: l.Error, Source: l.Source, QueueID: l.QueueID, Offset: *cmp.Or(l.Offset, new(int64)), Record: l.Record})
		}
	}
	if len(letters) == 0 {
		return nil, errors.New("there are no letters to send")
	}
	return letters, nil
}
