package lab

import (
	"bytes"
	"context"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"time"
)

// QuickStart is a value for JAVA_TOOL_OPTIONS, for tests that start brokers often and send little. It spares them the
// optimizing compiler and the making of a TLS key.
const QuickStart = "-XX:TieredStopAtLevel=1 -Dtls.server.mode=disabled"

// java prepares a JVM that keeps its files in the cluster's folder and knows its name server. Without one, a Java client
// would ask a public web address for it.
func (c *Cluster) java(args ...string) (*exec.Cmd, error) {
	classpath, err := Classpath(c.options.Version)
	if err != nil {
		return nil, err
	}
	flags := []string{
		"-cp", classpath, "-XX:+UseParallelGC", "-XX:-UsePerfData", "-Dfile.encoding=UTF-8", "-Dstdout.encoding=UTF-8",
		"-Duser.home=" + c.dir, "-Djava.io.tmpdir=" + c.dir, "-Drocketmq.home.dir=" + c.dir,
		"-Drocketmq.namesrv.addr=" + c.NameServer, "-Djdk.net.hosts.file=" + c.conf("hosts"),
		"-Drmq.logback.configurationFile=" + c.conf("logback.xml"),
	}
	for _, name := range []string{"java.nio", "sun.nio.ch", "jdk.internal.ref", "jdk.internal.misc", "java.lang"} {
		flags = append(flags, "--add-opens", "java.base/"+name+"=ALL-UNNAMED")
	}
	return exec.Command("java", append(flags, args...)...), nil
}

// bootTimeout allows for a broker that recovers from a kill on a busy machine.
const bootTimeout = 4 * time.Minute

// boot starts a server and waits until it says that it is up.
func (c *Cluster) boot(ctx context.Context, name, class string, args ...string) (*process, error) {
	cmd, err := c.java(slices.Concat(c.tlsFlags(), []string{"-Xms512m", "-Xmx3g", "org.apache.rocketmq." + class}, args)...)
	if err != nil {
		return nil, err
	}
	log, err := os.Create(filepath.Join(c.dir, name+".log"))
	if err != nil {
		return nil, err
	}
	defer log.Close()
	cmd.Stdout, cmd.Stderr = log, log
	server, err := launch(cmd)
	if err != nil {
		return nil, err
	}
	banner := "boot success"
	if strings.HasPrefix(class, "proxy.") {
		banner = "rocketmq-proxy startup successfully"
	}
	ctx, cancel := context.WithTimeout(ctx, bootTimeout)
	defer cancel()
	var output []byte
	err = poll(ctx, func() (done bool, err error) {
		exited := server.exited()
		if output, err = os.ReadFile(log.Name()); err == nil && exited {
			err = fmt.Errorf("it ended with %s", cmd.ProcessState)
		}
		return bytes.Contains(output, []byte(banner)), err
	})
	if err != nil {
		server.kill()
		return nil, fmt.Errorf("starting %s: %w; its log ends:\n%s", name, err, output[max(0, len(output)-4000):])
	}
	return server, nil
}

// poll repeats check until it is done or fails.
func poll(ctx context.Context, check func() (done bool, err error)) error {
	ticker := time.NewTicker(25 * time.Millisecond)
	defer ticker.Stop()
	for {
		if done, err := check(); done || err != nil {
			return err
		}
		select {
		case <-ticker.C:
		case <-ctx.Done():
			return ctx.Err()
		}
	}
}

// MQAdmin runs RocketMQ's mqadmin, as the super user if there is one, and returns what it prints.
func (c *Cluster) MQAdmin(ctx context.Context, args ...string) (string, error) {
	stdout, stderr, err := c.runTool(ctx, "", "org.apache.rocketmq.tools.command.MQAdminStartup", args)
	// It prints a failure and exits with 0 all the same.
	if err == nil && (strings.Contains(stderr, "Exception") || strings.Contains(stdout, "The sub command")) {
		err = fmt.Errorf("lab: mqadmin %s failed:\n%s%s", strings.Join(args, " "), stdout, stderr)
	}
	return stdout, err
}

// Java runs a Java source file against the cluster's jars and returns its standard output. Its RocketMQ clients find the
// name server by themselves.
func (c *Cluster) Java(ctx context.Context, file, stdin string, args ...string) (string, error) {
	stdout, _, err := c.runTool(ctx, stdin, file, args)
	return stdout, err
}

func (c *Cluster) runTool(ctx context.Context, stdin, main string, args []string) (stdout, stderr string, err error) {
	cmd, err := c.java(append([]string{"-Dlab.log=OFF", "-XX:TieredStopAtLevel=1", main}, args...)...)
	if err != nil {
		return "", "", err
	}
	var out, errOut strings.Builder
	cmd.Stdin, cmd.Stdout, cmd.Stderr = strings.NewReader(stdin), &out, &errOut
	tool, err := launch(cmd)
	if err != nil {
		return "", "", err
	}
	if err = tool.wait(ctx); err == nil {
		err = tool.err
	}
	if err != nil {
		err = fmt.Errorf("lab: %s: %w\n%s", main, err, &errOut)
	}
	return out.String(), errOut.String(), err
}
