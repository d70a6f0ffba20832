// Command lab fetches Apache RocketMQ and Apache Kafka. Given versions, it gets only those of RocketMQ.
//
//	lab fetch [VERSION...]
package main

import (
	"context"
	"log"
	"os"

	"github.com/sluice/sluice/internal/testing/lab"
	"github.com/sluice/sluice/internal/testing/lab/kafkalab"
)

func main() {
	if len(os.Args) < 2 || os.Args[1] != "fetch" {
		log.Fatal("usage: lab fetch [VERSION...]")
	}
	ctx, versions := context.Background(), os.Args[2:]
	if len(versions) == 0 {
		versions = []string{lab.V5, lab.V4}
		if err := kafkalab.Jars.Fetch(ctx); err != nil {
			log.Fatal(err)
		}
	}
	for _, version := range versions {
		if err := lab.Fetch(ctx, version); err != nil {
			log.Fatal(err)
		}
	}
}
