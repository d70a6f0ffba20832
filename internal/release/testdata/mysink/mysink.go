// Package mysink has the shape of the sink that the manual's reader writes.
package mysink

import "github.com/sluice/sluice/sink"

func New[T any](url string) sink.Sink[T] { return nil }
