package testbed

import (
	"errors"
	"fmt"
	"net"
	"os"
	"sync/atomic"
)

// Nodes must know each other's ports before they start, and keep them while they are down.
// So the ports are from below the range in which a system gives them to other sockets.
const firstPort, portCount = 20_000, 12_000

// portsTried makes each cluster of this process take ports of its own.
var portsTried atomic.Int64

// freePorts returns TCP ports of loopback that nothing listens on.
func freePorts(count int) ([]int, error) {
	const portsPerProcess = 100 // so that two processes seldom try the same
	var ports []int
	for range portCount {
		port := firstPort + (os.Getpid()*portsPerProcess+int(portsTried.Add(1)))%portCount
		if isFree(port) {
			ports = append(ports, port)
		}
		if len(ports) == count {
			return ports, nil
		}
	}
	return nil, errors.New("too few ports are free")
}

func isFree(port int) bool {
	listener, err := net.Listen("tcp", fmt.Sprintf("127.0.0.1:%d", port))
	return err == nil && listener.Close() == nil
}
