// Package chaos tests the guarantee with real worker processes, two RocketMQ brokers and Redis.
//
// A round runs one job while numbered messages flow, injects faults, and compares the job's output
// with an answer worked out from the topic. Its seed fixes the shape of the job and the order of the
// faults, but not the instant at which each lands, so a failure may take several tries to repeat.
//
//	make chaos DURATION=30m
//	make chaos SEED=1234 DURATION=1s    # that one round
package chaos
