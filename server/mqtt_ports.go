package server

import (
	"context"
	"crypto/tls"
	"fmt"
	"net"
	"sync"

	"github.com/tidegate/tidegate/server/netio"
	"github.com/tidegate/tidegate/server/session"
)

// mqttPorts are those of mqtt.listen and mqtt.tls_listen. Each is nil unless it is set.
type mqttPorts struct{ plain, secure net.Listener }

func (s *Server) listenMQTT() (err error) {
	if s.mqttPorts.plain, err = s.listenAt(s.config.Load().MQTT.Listen); err != nil {
		return fmt.Errorf("%w; choose another address for mqtt.listen", err)
	}
	secure, err := s.listenAt(s.config.Load().MQTT.TLSListen)
	if err != nil {
		return fmt.Errorf("%w; choose another address for mqtt.tls_listen", err)
	}
	if secure != nil {
		s.mqttPorts.secure = tls.NewListener(netio.BeneathTLS(secure), s.tls.Clone()) // net/http adds its protocols to its own
	}
	return nil
}

// listenAt returns a port whose sockets count in the server's pool, or nil for an empty address.
func (s *Server) listenAt(address string) (net.Listener, error) {
	if address == "" {
		return nil, nil
	}
	port, err := netio.Listen(context.Background(), address)
	if err != nil {
		return nil, err
	}
	return s.sockets.Listener(port, s.log), nil
}

// MQTTAddrs returns the addresses of mqtt.listen and of mqtt.tls_listen. Each is nil unless it is set.
func (s *Server) MQTTAddrs() (plain, secure net.Addr) {
	if s.mqttPorts.plain != nil {
		plain = s.mqttPorts.plain.Addr()
	}
	if s.mqttPorts.secure != nil {
		secure = s.mqttPorts.secure.Addr()
	}
	return plain, secure
}

// serveMQTT takes connections until stop is called.
func (s *Server) serveMQTT() (stop func()) {
	var accepting sync.WaitGroup
	for _, port := range []net.Listener{s.mqttPorts.plain, s.mqttPorts.secure} {
		if port != nil {
			s.log.Info("listening for MQTT", "address", port.Addr().String(), "tls", port == s.mqttPorts.secure)
			accepting.Go(func() { s.mqtt.Serve(port) })
		}
	}
	return func() {
		s.mqttPorts.close()
		accepting.Wait()
		s.mqtt.Close()
	}
}

func (p mqttPorts) close() {
	for _, port := range []net.Listener{p.plain, p.secure} {
		if port != nil {
			_ = port.Close()
		}
	}
}

func (s *Server) mqttBackend() (*session.Host, *netio.Group, error) {
	backend, err := s.Backend()
	if err != nil {
		return nil, nil, err
	}
	return backend.Host, backend.Conns, nil
}
