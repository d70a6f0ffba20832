package file_test

import (
	"context"
	"fmt"
	"os"
	"path/filepath"

	"github.com/sluice/sluice/checkpoint/file"
	"github.com/sluice/sluice/codec"
	"github.com/sluice/sluice/pipelines"
	"github.com/sluice/sluice/rocketmq/rocketmqtest"
	"github.com/sluice/sluice/sink/stdout"
	"github.com/sluice/sluice/source/pull"
)

// The second run finds in the file that the job has read its topic.
func Example() {
	cluster, err := rocketmqtest.Start(rocketmqtest.Config{})
	if err != nil {
		panic(err)
	}
	defer cluster.Close()
	cluster.CreateTopic("orders", 1)
	cluster.Broker("broker-a").Append("orders", 0, rocketmqtest.Message{Body: []byte("tea")})
	folder, err := os.MkdirTemp("", "example")
	if err != nil {
		panic(err)
	}
	defer os.RemoveAll(folder)

	for run := range 2 {
		fmt.Println("run", run)
		p := pipelines.New(pipelines.Config{Name: "print", Store: file.New(filepath.Join(folder, "print.db"))})
		topic := pull.New(pull.Config{NameServers: cluster.NameServers(), Topic: "orders", Group: "print", StopAtEnd: true}, codec.String())
		pipelines.To(pipelines.From(p, "orders", topic), "out", stdout.New(codec.String()))
		if err := p.Run(context.Background()); err != nil {
			panic(err)
		}
	}
	// Output:
	// run 0
	// tea
	// run 1
}
