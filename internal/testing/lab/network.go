package lab

import (
	"errors"
	"fmt"
	"math/rand/v2"
	"net"
	"slices"
	"strconv"
	"sync"
)

func address(port int) string { return "127.0.0.1:" + strconv.Itoa(port) }

func checkIsolation() error {
	interfaces, err := net.Interfaces()
	if err != nil {
		return err
	}
	return onlyLoopback(interfaces)
}

// onlyLoopback overlooks interfaces that are down, since some kernels put idle tunnels in every namespace.
func onlyLoopback(interfaces []net.Interface) error {
	for _, i := range interfaces {
		if i.Flags&net.FlagUp != 0 && i.Flags&net.FlagLoopback == 0 {
			return fmt.Errorf("RocketMQ would listen on %s, so it runs only in a network namespace with just loopback: "+
				"use `make integration`, or put internal/testing/lab/isolate before your command", i.Name)
		}
	}
	return nil
}

// portPicker finds free ports below the range that Linux gives to outgoing connections, so that a stopped server's port
// is still free when it restarts.
type portPicker struct {
	mu    sync.Mutex
	taken []int
}

const lowestPort, portBlock, portBlocks = 12000, 4, 5000

// pick returns the first of count free ports in a row, at most portBlock.
func (p *portPicker) pick(count int) (int, error) {
	p.mu.Lock()
	defer p.mu.Unlock()
	for range 100 {
		first := lowestPort + portBlock*rand.IntN(portBlocks)
		if !slices.Contains(p.taken, first) && free(first, count) {
			p.taken = append(p.taken, first)
			return first, nil
		}
	}
	return 0, errors.New("found no free port: is the loopback interface up?")
}

func free(first, count int) bool {
	for port := first; port < first+count; port++ {
		listener, err := net.Listen("tcp", address(port))
		if err != nil {
			return false
		}
		listener.Close()
	}
	return true
}
