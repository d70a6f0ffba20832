package main

// Each number of orders is a multiple of the lanes, and keeps the plain loop busy for a few seconds.
var benchmarks = []benchmark{
	// RocketMQ

	// Databases

	// Redis and Kafka
	{"sink-redis", 800_000, startRedis(setOrders)},
	{"sink-redis-increment", 800_000, startRedis(countOrders)},
	{"sink-kafka", 2_000_000, startKafka},

	// Files

	// At least once
}
