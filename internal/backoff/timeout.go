package backoff

import (
	"context"
	"errors"
	"fmt"
	"net"
	"time"
)

// TimedOut says whether an error is that of a deadline.
func TimedOut(err error) bool {
	network, ok := errors.AsType[net.Error](err)
	return ok && network.Timeout() || errors.Is(err, context.DeadlineExceeded)
}

// NameTimeout adds the setting behind a sink's or a client's timeout to its error. It leaves other errors as they are.
func NameTimeout(err error, timeout time.Duration) error {
	if !TimedOut(err) {
		return err
	}
	return fmt.Errorf("%w (%s)", err, TimeoutHint(timeout))
}

// TimeoutHint names that setting.
func TimeoutHint(timeout time.Duration) string {
	return fmt.Sprintf("its timeout is %v, which is Config.Timeout in Go", timeout)
}
