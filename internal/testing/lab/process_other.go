//go:build !linux

package lab

import (
	"errors"
	"os/exec"
)

func dieWithParent(*exec.Cmd) error {
	return errors.New("the lab runs RocketMQ only on Linux")
}
