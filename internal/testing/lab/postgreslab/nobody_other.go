//go:build !linux

package postgreslab

import "os/exec"

func asNobody(cmd *exec.Cmd) *exec.Cmd { return cmd }
