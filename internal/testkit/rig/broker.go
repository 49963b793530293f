//go:build unix

package rig

import (
	"net"
	"os/exec"
	"time"
)

// A Broker is any other server. It is ready once its address takes connections.
type Broker struct {
	Process
	Addr string
	// Command is for the next start. The program must not leave children behind when it is killed.
	Command []string
}

// AddBroker returns a broker with a folder and a free loopback address, and no command yet.
func (r *Rig) AddBroker(kind string) (*Broker, error) {
	addr, err := FreeAddr()
	if err != nil {
		return nil, err
	}
	b := &Broker{Addr: addr}
	b.ready = func() bool {
		c, err := net.DialTimeout("tcp", addr, time.Second)
		return err == nil && c.Close() == nil
	}
	return b, r.add(kind, &b.Process)
}

// Start starts the broker, and does not wait for it.
func (b *Broker) Start() error {
	cmd := exec.Command(b.Command[0], b.Command[1:]...)
	cmd.Dir, cmd.Env = b.Dir, b.Env
	return b.launch(cmd)
}
