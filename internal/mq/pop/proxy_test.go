package pop_test

import (
	"cmp"
	"context"
	"net"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	v2 "github.com/apache/rocketmq-clients/golang/v5/protocol/v2"
	"google.golang.org/grpc"

	"github.com/sluice/sluice/internal/mq/pop"
	"github.com/sluice/sluice/internal/testing/testkit"
)

var ok = &v2.Status{Code: v2.Code_OK}

// A proxy gives the answers that a real one seldom does. It hands out each message once, and notes what it is told.
type proxy struct {
	v2.UnimplementedMessagingServiceServer
	config pop.Config
	queue  chan *v2.Message
	// refuse returns the status of a call, given its note.
	refuse func(note string) v2.Code
	stop   func()
	fifo   bool
	// hosts, if set, are those of the brokers in the route, each with a proxy inside it.
	hosts atomic.Pointer[[]string]

	mu      sync.Mutex
	notes   []string
	batches []int32
}

func startProxy(t *testing.T) *proxy {
	t.Parallel()
	return startProxyOn(t, "127.0.0.1")
}

func startProxyOn(t *testing.T, host string) *proxy {
	listener, err := net.Listen("tcp", host+":0")
	testkit.Must(t, err)
	p := &proxy{queue: make(chan *v2.Message, 10_000), refuse: func(string) v2.Code { return v2.Code_OK }}
	p.config = pop.Config{
		Endpoint: listener.Addr().String(), Topic: "texts", Group: "copy",
		Batch: 8, Receives: 1, Concurrency: 8, Invisible: time.Hour, Poll: time.Hour, Timeout: time.Hour,
	}
	server := grpc.NewServer()
	v2.RegisterMessagingServiceServer(server, p)
	testkit.Start(t, func(context.Context) error { return server.Serve(listener) })
	t.Cleanup(server.Stop)
	p.stop = server.Stop
	return p
}

func textMessage(text string) *v2.Message {
	return &v2.Message{Body: []byte(text), SystemProperties: &v2.SystemProperties{MessageId: text, ReceiptHandle: &text}}
}

func (p *proxy) add(texts ...string) {
	for _, text := range texts {
		p.queue <- textMessage(text)
	}
}

func (p *proxy) note(words ...string) *v2.Status {
	note := strings.Join(words, " ")
	p.mu.Lock()
	p.notes = append(p.notes, note)
	p.mu.Unlock()
	return &v2.Status{Code: p.refuse(note)}
}

func (p *proxy) told(prefix string) []string {
	p.mu.Lock()
	defer p.mu.Unlock()
	return slices.DeleteFunc(slices.Clone(p.notes), func(note string) bool { return !strings.HasPrefix(note, prefix) })
}

func (p *proxy) QueryRoute(_ context.Context, request *v2.QueryRouteRequest) (*v2.QueryRouteResponse, error) {
	reply := &v2.QueryRouteResponse{Status: ok}
	for _, host := range *cmp.Or(p.hosts.Load(), &[]string{request.GetEndpoints().GetAddresses()[0].GetHost()}) {
		// The port is that of a proxy in a container, which the client cannot reach.
		broker := &v2.Broker{Name: host, Endpoints: &v2.Endpoints{Addresses: []*v2.Address{{Host: host}}}}
		reply.MessageQueues = append(reply.MessageQueues, &v2.MessageQueue{Permission: v2.Permission_READ_WRITE, Broker: broker})
	}
	return reply, nil
}

func (p *proxy) Telemetry(stream v2.MessagingService_TelemetryServer) error {
	for {
		command, err := stream.Recv()
		if err == nil {
			command.GetSettings().GetSubscription().Fifo = &p.fifo
			err = stream.Send(command)
		}
		if err != nil {
			return err
		}
	}
}

func (p *proxy) Heartbeat(context.Context, *v2.HeartbeatRequest) (*v2.HeartbeatResponse, error) {
	return &v2.HeartbeatResponse{Status: ok}, nil
}

func (p *proxy) NotifyClientTermination(context.Context, *v2.NotifyClientTerminationRequest) (*v2.NotifyClientTerminationResponse, error) {
	return &v2.NotifyClientTerminationResponse{Status: p.note("leave")}, nil
}

func (p *proxy) ReceiveMessage(request *v2.ReceiveMessageRequest, stream v2.MessagingService_ReceiveMessageServer) error {
	p.mu.Lock()
	p.batches = append(p.batches, request.GetBatchSize())
	p.mu.Unlock()
	send := func(status *v2.Status) error {
		return stream.Send(&v2.ReceiveMessageResponse{Content: &v2.ReceiveMessageResponse_Status{Status: status}})
	}
	status := p.note("receive")
	if err := send(status); err != nil || status.GetCode() != v2.Code_OK {
		return err
	}
	for sent := int32(0); sent == 0 || sent < request.GetBatchSize() && len(p.queue) > 0; sent++ {
		select {
		case m := <-p.queue:
			if len(m.GetBody()) == 0 {
				return send(&v2.Status{Code: v2.Code_INTERNAL_SERVER_ERROR})
			}
			if err := stream.Send(&v2.ReceiveMessageResponse{Content: &v2.ReceiveMessageResponse_Message{Message: m}}); err != nil {
				return err
			}
		case <-stream.Context().Done():
			return stream.Context().Err()
		}
	}
	return nil
}

func (p *proxy) AckMessage(_ context.Context, request *v2.AckMessageRequest) (*v2.AckMessageResponse, error) {
	reply := &v2.AckMessageResponse{Status: &v2.Status{Code: v2.Code_MULTIPLE_RESULTS}}
	for _, entry := range slices.Backward(request.GetEntries()) {
		reply.Entries = append(reply.Entries, &v2.AckMessageResultEntry{ReceiptHandle: entry.GetReceiptHandle(), Status: p.note("ack", entry.GetReceiptHandle())})
	}
	return reply, nil
}

func (p *proxy) ChangeInvisibleDuration(_ context.Context, request *v2.ChangeInvisibleDurationRequest) (*v2.ChangeInvisibleDurationResponse, error) {
	status := p.note("hide", request.GetReceiptHandle(), request.GetInvisibleDuration().AsDuration().String())
	return &v2.ChangeInvisibleDurationResponse{Status: status, ReceiptHandle: request.GetReceiptHandle() + "+"}, nil
}
