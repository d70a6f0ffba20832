// Package devbroker names the broker of `sluice dev`. Each run has a name of its own, since a
// checkpoint's offsets could otherwise fit the next run's queues and silently skip their messages.
package devbroker

import (
	"crypto/rand"
	"strings"
)

const prefix = "sluice-dev-"

// NewName returns a name that no earlier run has had.
func NewName() string { return prefix + strings.ToLower(rand.Text()[:6]) }

// Is says whether a broker's name begins with one from [NewName].
func Is(broker string) bool { return strings.HasPrefix(broker, prefix) }
