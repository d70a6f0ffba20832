package remoting

import (
	"context"
	"errors"
	"net"
	"testing"
	"time"

	"go.uber.org/goleak"
)

const patience = time.Minute

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

// A peer is a connection whose server's end the test plays.
type peer struct {
	*testing.T
	conn   *Conn
	socket net.Conn
	reader *Reader
}

type outcome struct {
	remark string
	err    error
}

type outcomes chan outcome

func (o outcomes) Receive(reply *Command, err error) {
	if err != nil {
		o <- outcome{err: err}
		return
	}
	o <- outcome{remark: reply.Remark}
}

func newPeer(t *testing.T) *peer {
	p := &peer{T: t}
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	p.check(err)
	defer listener.Close()
	p.conn, err = Dial(t.Context(), listener.Addr().String(), Options{})
	p.check(err)
	t.Cleanup(p.conn.Close)
	p.socket, err = listener.Accept()
	p.check(err)
	t.Cleanup(func() { p.socket.Close() })
	p.check(p.socket.SetDeadline(time.Now().Add(patience)))
	p.reader = NewReader(p.socket, nil)
	return p
}

func (p *peer) check(err error) {
	p.Helper()
	if err != nil {
		p.Fatal(err)
	}
}

// start returns the request as the server reads it, and where its outcome will come.
func (p *peer) start(timeout time.Duration) (*Command, outcomes) {
	result := make(outcomes, 1)
	p.check(p.conn.Start(&Command{Code: GetRoute}, time.Now().Add(timeout), result))
	return p.read(), result
}

func (p *peer) read() *Command {
	var c Command
	p.check(p.reader.Read(&c))
	return &c
}

func (p *peer) write(frame []byte) {
	_, err := p.socket.Write(frame)
	p.check(err)
}

func (p *peer) want(result outcomes, remark string, err error) {
	p.Helper()
	if got := <-result; got.remark != remark || !errors.Is(got.err, err) {
		p.Fatalf("got %+v, want %q and %v", got, remark, err)
	}
}

func TestRepliesFindTheirRequests(t *testing.T) {
	p := newPeer(t)
	first, firstResult := p.start(patience)
	second, secondResult := p.start(patience)
	p.write(AppendFrame(nil, &Command{Flag: FlagResponse, Opaque: 1, Remark: "a proxy's stray reply"}))
	p.write(AppendFrame(nil, &Command{Code: NotifyConsumersChanged, Flag: FlagOneWay, Opaque: second.Opaque}))
	p.write(AppendFrame(nil, &Command{Code: GetConsumerRunningInfo, Opaque: first.Opaque}))
	if answer := p.read(); answer.Code != NotSupported || !answer.IsResponse() || answer.Opaque != first.Opaque {
		t.Fatalf("the server's request was answered with %+v", answer)
	}
	p.write(AppendFrame(AppendFrame(nil, second.Reply(Success, "second")), first.Reply(Success, "first")))
	p.want(firstResult, "first", nil)
	p.want(secondResult, "second", nil)
}

func TestTimeoutSparesAConnectionThatIsHeardFrom(t *testing.T) {
	p := newPeer(t)
	held, heldResult := p.start(patience)
	late, lateResult := p.start(time.Second)
	p.write(AppendFrame(nil, &Command{Flag: FlagResponse, Opaque: 1}))
	p.want(lateResult, "", ErrTimeout)
	p.write(AppendFrame(AppendFrame(nil, late.Reply(Success, "late")), held.Reply(Success, "held")))
	p.want(heldResult, "held", nil)
	if len(lateResult) > 0 {
		t.Fatal("a request had two outcomes")
	}
}

func TestEndOfAConnectionFailsItsRequests(t *testing.T) {
	for name, end := range map[string]func(*peer){
		"closed here":  func(p *peer) { p.conn.Close() },
		"closed there": func(p *peer) { p.socket.Close() },
		"lying frame":  func(p *peer) { p.write(frameOf(1<<31, JSON, 0, "")) },
		"silence":      func(p *peer) { p.check(p.conn.Start(&Command{}, time.Now(), make(outcomes, 1))) },
	} {
		t.Run(name, func(t *testing.T) {
			p := newPeer(t)
			_, result := p.start(patience)
			end(p)
			p.want(result, "", ErrConnLost)
			if _, err := p.conn.Call(t.Context(), &Command{}, patience); !errors.Is(err, ErrConnLost) {
				t.Fatalf("a later call got %v", err)
			}
		})
	}
}

func TestCallEndsWithItsContext(t *testing.T) {
	p := newPeer(t)
	ctx, cancel := context.WithCancel(t.Context())
	result := make(outcomes, 1)
	go func() { result.Receive(p.conn.Call(ctx, &Command{}, patience)) }()
	p.read()
	cancel()
	p.want(result, "", context.Canceled)
}
