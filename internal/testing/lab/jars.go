package lab

import (
	"context"
	"fmt"
	"regexp"

	"github.com/sluice/sluice/internal/testing/lab/jars"
)

var release = regexp.MustCompile(`^\d+\.\d+\.\d+$`)

func jarsOf(version string) (jars.Set, error) {
	if !release.MatchString(version) {
		return jars.Set{}, fmt.Errorf("%q is not a release of RocketMQ, such as %s", version, V5)
	}
	server := "rocketmq-proxy" // which brings the broker
	if isV4(version) {
		server = "rocketmq-broker"
	}
	return jars.Set{Name: "rocketmq", Version: version, Group: "org.apache.rocketmq", Artifacts: []string{"rocketmq-namesrv", server, "rocketmq-tools"}}, nil
}

// Classpath returns the Java class path of a release that has been fetched.
func Classpath(version string) (string, error) {
	set, err := jarsOf(version)
	if err != nil {
		return "", err
	}
	return set.Classpath()
}

// Fetch downloads a release's jars into the user's cache folder, unless they are there. Only this step needs a network.
func Fetch(ctx context.Context, version string) error {
	set, err := jarsOf(version)
	if err != nil {
		return err
	}
	return set.Fetch(ctx)
}
