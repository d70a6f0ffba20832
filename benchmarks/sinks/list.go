package main

// Each number of orders is a multiple of the lanes, and keeps the plain loop busy for a few seconds.
var benchmarks = []benchmark{
	// RocketMQ

	// Databases
	{"sink-postgres", 200_000, startPostgres(upserting)},
	{"sink-postgres-insert", 400_000, startPostgres(inserting)},
	{"sink-mysql", 200_000, startMySQL},

	// Redis and Kafka

	// Files

	// At least once
}
