package server

import (
	"net/http"
	"net/netip"
	"slices"
	"strings"
)

// A proxy's headers are believed only if it is among trusted_proxies.

func (s *Server) trusts(address netip.Addr) bool {
	return slices.ContainsFunc(s.proxies, func(p netip.Prefix) bool { return p.Contains(address) })
}

func parseAddress(text string) netip.Addr {
	text = strings.TrimSpace(text)
	if withPort, err := netip.ParseAddrPort(text); err == nil {
		return withPort.Addr().Unmap()
	}
	address, _ := netip.ParseAddr(text)
	return address.Unmap()
}

// clientAddress returns the nearest address on the request's way that is no trusted proxy.
func (s *Server) clientAddress(r *http.Request) netip.Addr {
	address := parseAddress(r.RemoteAddr)
	if !s.trusts(address) {
		return address
	}
	for _, hop := range slices.Backward(strings.Split(strings.Join(r.Header.Values("X-Forwarded-For"), ","), ",")) {
		before := parseAddress(hop)
		if !before.IsValid() || !s.trusts(address) {
			break
		}
		address = before
	}
	return address
}

// publicHost returns the host by which the client knows this server.
func (s *Server) publicHost(r *http.Request) string {
	if forwarded := r.Header.Get("X-Forwarded-Host"); forwarded != "" && s.trusts(parseAddress(r.RemoteAddr)) {
		first, _, _ := strings.Cut(forwarded, ",")
		return strings.TrimSpace(first)
	}
	return r.Host
}
