// Package sinks holds the sinks that every binary has, and the keys that RocketMQ's share.
package sinks

import "github.com/sluice/sluice/internal/jobfile/build"

// All declares them.
func All() []build.Component {
	return []build.Component{
		build.Kind[build.Sink, stdoutSink]("stdout", "Prints a line for each record"),
		build.Kind[build.Sink, rocketmqSink]("rocketmq", "Sends messages to a topic"),
	}
}
