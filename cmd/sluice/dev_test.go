//go:build unix

package main

import (
	"os"
	"path/filepath"
	"regexp"
	"testing"

	"github.com/sluice/sluice/internal/testing/testkit"
)

var devAddress = regexp.MustCompile(`127\.0\.0\.1:(\d+)`)

// startDev runs sluice dev, and points the site at it.
func (s *site) startDev(port string) (_ *process, portTaken string) {
	dev := s.start("dev", "--port", port)
	dev.await(s.t, "sluice run")
	address := devAddress.FindStringSubmatch(dev.stdout.String())
	s.env = append(s.env, "NAMESRV="+address[0])
	return dev, address[1]
}

func (p *process) await(t *testing.T, part string) {
	t.Helper()
	testkit.Await(t, "the output has "+part, func() bool { return p.stdout.Has(part) || p.stderr.Has(part) })
}

func (p *process) interruptAfter(t *testing.T, part string) {
	t.Helper()
	p.await(t, part)
	testkit.Must(t, p.Signal(os.Interrupt))
	p.wantExit(t, 0)
}

func TestACheckpointOfAnEarlierDevIsRefusedEvenIfItsOffsetsFit(t *testing.T) {
	t.Parallel()
	s := withSluiceOnThePath(t)
	dev, port := s.startDev("0")
	testkit.Must(t, os.WriteFile(filepath.Join(s.folder, "copy.yaml"), []byte(`name: copy
source: {pull: {nameservers: "${NAMESRV}", topic: orders, group: copy}}
checkpoint: {interval: 50ms}
sink: {stdout: {}}
`), 0o600))
	produce := func(numbers string) { s.shell(`printf '{"n":%d}\n' ` + numbers + " | sluice produce -t orders") }
	produce("1")
	s.start("run", "copy.yaml").interruptAfter(t, `{"n":1}`)
	produce("2")
	running := s.start("run", "copy.yaml")
	running.await(t, `{"n":2}`)

	dev.interruptAfter(t, "sluice run")
	s.startDev(port)
	running.interruptAfter(t, "stop the job and delete its checkpoint store (file state/copy.db)")
	produce("3 4 5")
	s.start("run", "copy.yaml").wantExit(t, exitFailure, "an earlier `sluice dev`", "delete its checkpoint store (file state/copy.db)")

	testkit.Must(t, os.Remove(filepath.Join(s.folder, "state/copy.db")))
	anew := s.start("run", "copy.yaml")
	anew.interruptAfter(t, `{"n":5}`)
	if anew.stdout.String() != "{\"n\":3}\n{\"n\":4}\n{\"n\":5}\n" {
		t.Errorf("got %s", &anew.stdout)
	}
}
