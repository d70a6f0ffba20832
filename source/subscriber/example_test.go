package subscriber_test

import (
	"context"
	"fmt"
	"log"
	"strings"

	"github.com/ThreeDotsLabs/watermill/message"
	"github.com/ThreeDotsLabs/watermill/pubsub/gochannel"

	"github.com/sluice/sluice/codec"
	"github.com/sluice/sluice/operators"
	"github.com/sluice/sluice/pipelines"
	"github.com/sluice/sluice/sink/stdout"
	"github.com/sluice/sluice/source/subscriber"
)

func Example() {
	bus := gochannel.NewGoChannel(gochannel.Config{Persistent: true}, nil)
	defer bus.Close()
	if err := bus.Publish("greetings", message.NewMessage("1", []byte("hello"))); err != nil {
		log.Print(err)
	}

	ctx, stop := context.WithCancel(context.Background())
	defer stop()
	p := pipelines.New(pipelines.Config{Name: "shout"})
	greetings := pipelines.From(p, "greetings", subscriber.New(subscriber.Config{Subscriber: bus, Topic: "greetings"}, codec.String()))
	loud := operators.Map(greetings, "loud", func(text string) (string, error) {
		stop() // after this message
		return strings.ToUpper(text), nil
	})
	pipelines.To(loud, "out", stdout.New(codec.String()))
	fmt.Println(p.Run(ctx))
	// Output:
	// HELLO
	// <nil>
}
