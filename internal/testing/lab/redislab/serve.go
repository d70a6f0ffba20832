package redislab

import (
	"context"
	"errors"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"

	"github.com/sluice/sluice/internal/testing/lab/daemon"
)

// Serve is [Start] for a program that is not a test. The caller kills the server.
func Serve(ctx context.Context, folder string) (_ *daemon.Daemon, url string, _ error) {
	port, err := daemon.FreePort()
	if err != nil {
		return nil, "", err
	}
	server := &Server{port: port}
	d := &daemon.Daemon{
		Command: func() *exec.Cmd {
			cmd := exec.Command("redis-server", "-", "--bind", host, "--port", strconv.Itoa(port))
			cmd.Dir, cmd.Stdin = folder, strings.NewReader(durable)
			return cmd
		},
		Ready: func(context.Context) error {
			if !server.answers() {
				return errors.New("it does not answer")
			}
			return nil
		},
		Log: filepath.Join(folder, "redis.log"),
	}
	return d, server.URL(), d.Restart(ctx)
}
