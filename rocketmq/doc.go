// Package rocketmq is a client for Apache RocketMQ 4.9 and 5, with a pull
// consumer, a batching producer, and calls for topics, groups and offsets.
//
// It speaks the Remoting protocol, either to name servers and masters or to the
// remoting port of a proxy in cluster mode. It never reads from a replica, and
// refuses static topics.
//
// All types are safe for concurrent use, except a [Batch]. Clients share no
// state, and a closed client leaves no goroutine or socket behind.
//
// An error that a retry cannot mend matches one of this package's Err values, or
// is an [*OffsetError] or a [*MessageError]. Any other is an outage.
package rocketmq
