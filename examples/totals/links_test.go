package main

import (
	"os/exec"
	"strings"
	"testing"
)

func TestAPullJobLinksNoOtherConnectorsLibrary(t *testing.T) {
	packages, err := exec.CommandContext(t.Context(), "go", "list", "-deps", ".").Output()
	if err != nil || !strings.Contains(string(packages), "sluice/source/pull") {
		t.Fatalf("got %v and %s", err, packages)
	}
	for _, library := range []string{"grpc", "rocketmq-clients", "watermill", "go-streams", "redis", "prometheus", "otel/sdk", "otel/exporters"} {
		if strings.Contains(string(packages), library) {
			t.Errorf("it links %s", library)
		}
	}
}
