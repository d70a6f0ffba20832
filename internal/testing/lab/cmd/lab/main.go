// Command lab fetches Apache RocketMQ and Apache Kafka, and runs a throwaway RocketMQ cluster around a command.
//
//	lab fetch [VERSION...]
//	internal/testing/lab/isolate lab run [FLAG...] COMMAND [ARGUMENT...]
//
// Given versions, fetch gets only those of RocketMQ.
//
// The command, which may be a shell, finds the cluster in NAMESRV_ADDR, LAB_BROKER, LAB_BROKER_PID, LAB_PROXY_GRPC,
// LAB_PROXY_REMOTING, LAB_ACCESS_KEY, LAB_SECRET_KEY and LAB_DIR.
package main

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"os"
	"os/exec"
	"os/signal"
	"strconv"
	"syscall"

	"github.com/sluice/sluice/internal/testing/lab"
	"github.com/sluice/sluice/internal/testing/lab/kafkalab"
)

func main() {
	if err := dispatch(os.Args[1:]); err != nil {
		fmt.Fprintln(os.Stderr, err)
		os.Exit(1)
	}
}

func dispatch(args []string) error {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	defer stop()
	switch {
	case len(args) > 0 && args[0] == "fetch":
		return fetch(ctx, args[1:])
	case len(args) > 0 && args[0] == "run":
		return run(ctx, args[1:])
	}
	return errors.New("usage: lab fetch [VERSION...] | lab run [FLAG...] COMMAND [ARGUMENT...]")
}

func fetch(ctx context.Context, versions []string) error {
	if len(versions) == 0 {
		versions = []string{lab.V5, lab.V4}
		if err := kafkalab.Jars.Fetch(ctx); err != nil {
			return err
		}
	}
	for _, version := range versions {
		if err := lab.Fetch(ctx, version); err != nil {
			return err
		}
	}
	return nil
}

func run(ctx context.Context, args []string) (err error) {
	var options lab.Options
	var topics []string
	flags := flag.NewFlagSet("lab run", flag.ExitOnError)
	flags.StringVar(&options.Version, "version", lab.V5, "the release of RocketMQ")
	flags.StringVar((*string)(&options.Proxy), "proxy", "", "start a proxy: local or cluster")
	flags.BoolVar(&options.ACL, "acl", false, "demand a login")
	flags.BoolVar(&options.Stock, "stock", false, "leave the broker's settings as released")
	flags.Func("set", "a `key=value` for broker.conf; may be repeated", appendTo(&options.Settings))
	flags.Func("topic", "create a topic of this `name` with 8 queues; may be repeated", appendTo(&topics))
	if err := flags.Parse(args); err != nil {
		return err
	}
	if flags.NArg() == 0 {
		return errors.New("lab run needs a command, such as bash")
	}

	cluster, err := lab.Start(ctx, options)
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, cluster.Close()) }()
	for _, topic := range topics {
		if err := cluster.CreateTopic(ctx, topic, 8); err != nil {
			return err
		}
	}
	broker := cluster.Brokers()[0]
	pid, err := broker.PID()
	if err != nil {
		return err
	}
	cmd := exec.CommandContext(ctx, flags.Arg(0), flags.Args()[1:]...)
	cmd.Cancel = func() error { return cmd.Process.Signal(syscall.SIGTERM) }
	cmd.Stdin, cmd.Stdout, cmd.Stderr = os.Stdin, os.Stdout, os.Stderr
	cmd.Env = append(os.Environ(),
		"NAMESRV_ADDR="+cluster.NameServer, "LAB_BROKER="+broker.Addr, "LAB_BROKER_PID="+strconv.Itoa(pid),
		"LAB_PROXY_GRPC="+cluster.ProxyGRPC, "LAB_PROXY_REMOTING="+cluster.ProxyRemoting,
		"LAB_ACCESS_KEY="+cluster.User.AccessKey, "LAB_SECRET_KEY="+cluster.User.SecretKey, "LAB_DIR="+cluster.Dir())
	return cmd.Run()
}

func appendTo(list *[]string) func(string) error {
	return func(value string) error {
		*list = append(*list, value)
		return nil
	}
}
