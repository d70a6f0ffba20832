package lab

import (
	"context"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
)

const pom = `<project>
  <modelVersion>4.0.0</modelVersion><groupId>lab</groupId><artifactId>lab</artifactId><version>1</version>
  <dependencies>
    <dependency><groupId>org.apache.rocketmq</groupId><artifactId>rocketmq-namesrv</artifactId><version>%[1]s</version></dependency>
    <dependency><groupId>org.apache.rocketmq</groupId><artifactId>rocketmq-%[2]s</artifactId><version>%[1]s</version></dependency>
    <dependency><groupId>org.apache.rocketmq</groupId><artifactId>rocketmq-tools</artifactId><version>%[1]s</version></dependency>
  </dependencies>
</project>
`

var release = regexp.MustCompile(`^\d+\.\d+\.\d+$`)

// cacheDir holds a release's jars in lib, and a file named ready once they are all there.
func cacheDir(version string) (string, error) {
	if !release.MatchString(version) {
		return "", fmt.Errorf("%q is not a release of RocketMQ, such as %s", version, V5)
	}
	cache, err := os.UserCacheDir()
	return filepath.Join(cache, "rocketmq-lab", version), err
}

// Classpath returns the Java class path of a release that has been fetched.
func Classpath(version string) (string, error) {
	dir, err := cacheDir(version)
	if err != nil {
		return "", err
	}
	if _, err := os.Stat(filepath.Join(dir, "ready")); err != nil {
		return "", fmt.Errorf("the jars of RocketMQ %s are missing: use `make integration`, or `go run ./internal/lab/cmd/lab fetch %[1]s`", version)
	}
	return filepath.Join(dir, "lib", "*"), nil
}

// Fetch downloads a release's jars into the user's cache folder, unless they are there. Only this step needs a network.
func Fetch(ctx context.Context, version string) error {
	if _, err := Classpath(version); err == nil {
		return nil
	}
	dir, err := cacheDir(version)
	if err != nil {
		return err
	}
	server := "proxy" // which brings the broker
	if isV4(version) {
		server = "broker"
	}
	if err := os.MkdirAll(dir, 0o755); err != nil {
		return err
	}
	project := filepath.Join(dir, "pom.xml")
	if err := os.WriteFile(project, fmt.Appendf(nil, pom, version, server), 0o644); err != nil {
		return err
	}
	maven := exec.CommandContext(ctx, "mvn", "-B", "-q", "-f", project,
		"dependency:copy-dependencies", "-DincludeScope=runtime", "-DoutputDirectory=lib")
	if output, err := maven.CombinedOutput(); err != nil {
		return fmt.Errorf("fetching RocketMQ %s with Maven: %w\n%s", version, err, output)
	}
	return os.WriteFile(filepath.Join(dir, "ready"), nil, 0o644)
}
