package lab

import (
	"context"
	"errors"
	"fmt"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"

	"github.com/sluice/sluice/internal/testing/lab/daemon"
	"github.com/sluice/sluice/internal/testing/lab/jars"
)

// java prepares a JVM that keeps its files in the cluster's folder and knows its name server. Without one, a Java client
// would ask a public web address for it.
func (c *Cluster) java(args ...string) *exec.Cmd {
	flags := []string{
		"-cp", c.classpath, "-XX:+UseParallelGC", "-XX:-UsePerfData", "-Dfile.encoding=UTF-8", "-Dstdout.encoding=UTF-8",
		"-Duser.home=" + c.dir, "-Djava.io.tmpdir=" + c.dir, "-Drocketmq.home.dir=" + c.dir,
		"-Drocketmq.namesrv.addr=" + c.NameServer, "-Djdk.net.hosts.file=" + c.conf("hosts"),
		"-Drmq.logback.configurationFile=" + c.conf("logback.xml"),
	}
	for _, name := range []string{"java.nio", "sun.nio.ch", "jdk.internal.ref", "jdk.internal.misc", "java.lang"} {
		flags = append(flags, "--add-opens", "java.base/"+name+"=ALL-UNNAMED")
	}
	return exec.Command("java", append(flags, args...)...)
}

// server describes a server, which is ready once its log says that it is up.
func (c *Cluster) server(name, class string, args ...string) *daemon.Daemon {
	flags := append(c.tlsFlags(), "-Xms512m", "-Xmx3g")
	if !c.options.Stock {
		flags = append(flags, jars.QuickStart...)
	}
	log, banner := filepath.Join(c.dir, name+".log"), "boot success"
	if strings.HasPrefix(class, "proxy.") {
		banner = "rocketmq-proxy startup successfully"
	}
	return &daemon.Daemon{
		Log: log,
		Command: func() *exec.Cmd {
			return c.java(slices.Concat(flags, []string{"org.apache.rocketmq." + class}, args)...)
		},
		Ready: func(context.Context) error { return daemon.Logged(log, banner) },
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
	cmd := c.java(slices.Concat(jars.QuickStart, []string{"-Dlab.log=OFF", main}, args)...)
	var out, errOut strings.Builder
	cmd.Stdin, cmd.Stdout, cmd.Stderr = strings.NewReader(stdin), &out, &errOut
	tool, err := daemon.Launch(cmd)
	if err != nil {
		return "", "", err
	}
	err = tool.Wait(ctx)
	if err == nil && !cmd.ProcessState.Success() {
		err = errors.New(cmd.ProcessState.String())
	}
	if err != nil {
		err = fmt.Errorf("lab: %s: %w\n%s", main, err, &errOut)
	}
	return out.String(), errOut.String(), err
}
