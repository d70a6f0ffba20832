// Package jars fetches Java servers with Maven and keeps them in the user's cache folder.
package jars

import (
	"context"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
)

const (
	pom = `<project>
  <modelVersion>4.0.0</modelVersion><groupId>lab</groupId><artifactId>lab</artifactId><version>1</version>
  <dependencies>
%s  </dependencies>
</project>
`
	dependency = "    <dependency><groupId>%s</groupId><artifactId>%s</artifactId><version>%s</version></dependency>\n"
)

// QuickStart are the JVM's flags for a short life: no optimizing compiler, and no check of the classes that it loads.
var QuickStart = []string{"-XX:TieredStopAtLevel=1", "-XX:+UnlockDiagnosticVMOptions", "-XX:-BytecodeVerificationRemote"}

// A Set is some artifacts of one release, with all that they need to run.
type Set struct {
	Name, Version string
	Group         string
	Artifacts     []string
}

// dir holds the jars in lib, and a file named ready once they are all there.
func (s Set) dir() (string, error) {
	cache, err := os.UserCacheDir()
	return filepath.Join(cache, s.Name+"-lab", s.Version), err
}

// Classpath returns the Java class path of a set that has been fetched.
func (s Set) Classpath() (string, error) {
	dir, err := s.dir()
	if err != nil {
		return "", err
	}
	if _, err := os.Stat(filepath.Join(dir, "ready")); err != nil {
		return "", fmt.Errorf("the jars of %s %s are missing: use `make integration`, or `go run ./internal/testing/lab/cmd/lab fetch [VERSION]`", s.Name, s.Version)
	}
	return filepath.Join(dir, "lib", "*"), nil
}

// Fetch downloads the jars, unless they are there. Only this step needs a network.
func (s Set) Fetch(ctx context.Context) error {
	if _, err := s.Classpath(); err == nil {
		return nil
	}
	dir, err := s.dir()
	if err != nil {
		return err
	}
	if err := os.MkdirAll(dir, 0o755); err != nil {
		return err
	}
	var dependencies []byte
	for _, artifact := range s.Artifacts {
		dependencies = fmt.Appendf(dependencies, dependency, s.Group, artifact, s.Version)
	}
	project := filepath.Join(dir, "pom.xml")
	if err := os.WriteFile(project, fmt.Appendf(nil, pom, dependencies), 0o644); err != nil {
		return err
	}
	maven := exec.CommandContext(ctx, "mvn", "-B", "-q", "-f", project,
		"dependency:copy-dependencies", "-DincludeScope=runtime", "-DoutputDirectory=lib")
	if output, err := maven.CombinedOutput(); err != nil {
		return fmt.Errorf("fetching %s %s with Maven: %w\n%s", s.Name, s.Version, err, output)
	}
	return os.WriteFile(filepath.Join(dir, "ready"), nil, 0o644)
}
