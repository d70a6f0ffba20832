//go:build !linux

package daemon

import "os/exec"

func dieWithParent(*exec.Cmd) {}
