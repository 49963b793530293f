package mqtt

import (
	"context"
	"log/slog"
	"net"
	"sync"

	"github.com/prometheus/client_golang/prometheus"

	"github.com/tidegate/tidegate/config"
	"github.com/tidegate/tidegate/server/admit"
	"github.com/tidegate/tidegate/server/netio"
	"github.com/tidegate/tidegate/server/session"
)

// Options are what a listener needs for as long as the server runs.
type Options struct {
	// Backend returns what new connections are served from, or an error unless the node takes them.
	Backend func() (*session.Host, *netio.Group, error)
	Config  *config.Live
	Metrics prometheus.Registerer
	Log     *slog.Logger
}

// A Listener takes a node's MQTT connections, from all of its ports.
type Listener struct {
	Options
	monitor *monitor
	silent  *admit.Quota // of the connections that have yet to send their CONNECT

	open       context.Context
	stop       context.CancelFunc
	handshakes sync.WaitGroup
	mu         sync.Mutex // keeps a handshake from beginning while the listener closes
}

// NewListener returns a listener without ports. [Listener.Close] must follow, once any is served.
func NewListener(options Options) *Listener {
	waiting := int64(options.Config.Load().Limits.UnauthenticatedConnections)
	l := &Listener{
		Options: options, monitor: newMonitor(options),
		silent: admit.NewQuota("connections that have yet to send CONNECT", waiting, waiting),
	}
	l.open, l.stop = context.WithCancel(context.Background())
	return l
}

// Reload follows a change of the settings.
func (l *Listener) Reload() {
	waiting := int64(l.Config.Load().Limits.UnauthenticatedConnections)
	l.silent.Resize(waiting, waiting)
}

// Serve takes connections until port is closed. That must be from an [admit.Pool], with any TLS above [netio.BeneathTLS].
func (l *Listener) Serve(port net.Listener) {
	for {
		raw, err := port.Accept()
		if err != nil {
			return
		}
		h := &handshake{listener: l, raw: raw, from: raw.RemoteAddr().(*net.TCPAddr).AddrPort().Addr().Unmap()}
		go h.run()
	}
}

// Close ends the handshakes that are under way. The connections end with their host.
func (l *Listener) Close() {
	l.mu.Lock()
	l.stop()
	l.mu.Unlock()
	l.handshakes.Wait()
}

// beginHandshake counts one, unless the listener is closed.
func (l *Listener) beginHandshake() bool {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.open.Err() != nil {
		return false
	}
	l.handshakes.Add(1)
	return true
}
