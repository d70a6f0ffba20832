package main

// Each number of orders is a multiple of the lanes, and keeps the plain loop busy for a few seconds.
var benchmarks = []benchmark{
	{"sink-rocketmq", 2_000_000, startBroker},
	{"sink-proxy", 40_000, startProxy},
	{"sink-postgres", 200_000, startPostgres(upserting)},
	{"sink-postgres-insert", 400_000, startPostgres(inserting)},
	{"sink-mysql", 200_000, startMySQL},
	{"sink-redis", 2_000_000, startRedis(setOrders)},
	{"sink-redis-increment", 4_000_000, startRedis(countOrders)},
	{"sink-kafka", 6_000_000, startKafka},
	{"sink-file", 4_000_000, startDisk},
	{"sink-s3", 1_200_000, startS3},
	{"sink-http", 2_400_000, startHTTP},
}
