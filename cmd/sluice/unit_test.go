//go:build linux

package main

import (
	"os"
	"regexp"
	"syscall"
	"testing"

	"github.com/sluice/sluice/internal/testing/testkit"
)

func TestACrashUnderTheSystemdUnitIsNotTakenForAFaultInTheFile(t *testing.T) {
	_, site := embedded(t, 100)
	unit, err := os.ReadFile("../../deploy/sluice@.service")
	testkit.Must(t, err)
	for _, setting := range regexp.MustCompile(`(?m)^Environment=(.*)$`).FindAllSubmatch(unit, -1) {
		site.env = append(site.env, string(setting[1]))
	}
	testkit.Must(t, syscall.Setrlimit(syscall.RLIMIT_CORE, &syscall.Rlimit{})) // as the unit does
	testkit.Must(t, os.WriteFile(site.folder+"/job.yaml", []byte(`{name: copy, source: {pull: {nameservers: "${NAMESRV}", topic: orders, group: copy}}, sink: {stdout: {}}}`), 0o600))
	p := site.start("run", "job.yaml")
	testkit.Await(t, "the job has output", func() bool { return p.stdout.String() != "" || p.Ended() })
	testkit.Must(t, p.Signal(syscall.SIGABRT)) // which Go treats as any fatal error
	<-p.Done
	if p.State.ExitCode() == exitUsage || !p.stderr.Has("goroutine ") {
		t.Errorf("got %v, and want a stack trace and an end that systemd restarts after", p.State)
	}
}
