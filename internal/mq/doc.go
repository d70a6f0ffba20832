// Package mq holds RocketMQ's protocols and formats, each in a package below it.
package mq
