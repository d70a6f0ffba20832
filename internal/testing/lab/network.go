package lab

import (
	"fmt"
	"net"
)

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
