package httpapi

import (
	"net/http"
	"net/netip"
	"slices"
	"strings"
)

// proxies are those in trusted_proxies. No other's headers are believed.
type proxies []netip.Prefix

func (a *api) proxies() proxies {
	return a.Config.Proxies()
}

func (p proxies) trusts(address netip.Addr) bool {
	return slices.ContainsFunc(p, func(network netip.Prefix) bool { return network.Contains(address) })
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
func (p proxies) clientAddress(r *http.Request) netip.Addr {
	address := parseAddress(r.RemoteAddr)
	if !p.trusts(address) {
		return address
	}
	for _, hop := range slices.Backward(strings.Split(strings.Join(r.Header.Values("X-Forwarded-For"), ","), ",")) {
		before := parseAddress(hop)
		if !before.IsValid() || !p.trusts(address) {
			break
		}
		address = before
	}
	return address
}

// publicHost returns the host by which the client knows this server.
func (p proxies) publicHost(r *http.Request) string {
	forwarded := r.Header.Get("X-Forwarded-Host")
	if forwarded != "" && p.trusts(parseAddress(r.RemoteAddr)) {
		first, _, _ := strings.Cut(forwarded, ",")
		return strings.TrimSpace(first)
	}
	return r.Host
}
