// Package kills holds the integration tests that kill each example on Apache RocketMQ, and compare its
// files with an answer computed apart from Sluice.
package kills
