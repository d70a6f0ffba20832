// Package interop holds only tests, under the build tag integration. They pass messages through real servers between
// package rocketmq and Apache's own clients: the Java client and the v5 Go SDK.
package interop
