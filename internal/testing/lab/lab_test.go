package lab

import (
	"net"
	"strings"
	"testing"
)

func TestOnlyLoopbackMayBeUp(t *testing.T) {
	loopback := net.Interface{Name: "lo", Flags: net.FlagUp | net.FlagLoopback}
	if err := onlyLoopback([]net.Interface{loopback, {Name: "tunl0"}}); err != nil {
		t.Errorf("loopback and an idle tunnel: %v", err)
	}
	err := onlyLoopback([]net.Interface{loopback, {Name: "eth0", Flags: net.FlagUp}})
	if err == nil || !strings.Contains(err.Error(), "eth0") {
		t.Errorf("with eth0 up: got %v, want an error that names it", err)
	}
}

func TestBadOptionsAreRefused(t *testing.T) {
	for want, options := range map[string]Options{
		"unknown proxy mode": {Proxy: "remote"},
		"has no proxy":       {Version: V4, Proxy: LocalProxy},
	} {
		if _, err := Start(t.Context(), options); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%+v: got %v, want %q", options, err, want)
		}
	}
	if err := Fetch(t.Context(), "../latest"); err == nil || !strings.Contains(err.Error(), "not a release") {
		t.Errorf("fetching ../latest: got %v", err)
	}
}
