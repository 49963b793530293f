package socket

import (
	"net/http"
	"net/netip"

	"github.com/tidegate/tidegate/internal/grant"
	"github.com/tidegate/tidegate/server/netio"
	"github.com/tidegate/tidegate/server/session"
	"github.com/tidegate/tidegate/server/wsframe"
)

// Accept upgrades a request whose origin has been checked, and returns at once so that
// net/http lets go of its goroutine and buffers. caller applies until a connect frame
// brings a token. If Accept returns an error, it has written no response.
// The host must be drained before the group is shut down.
func Accept(host *session.Host, group *netio.Group, w http.ResponseWriter, r *http.Request, caller *grant.Caller, from netip.Addr) error {
	if err := wsframe.CheckUpgrade(r); err != nil {
		return err
	}
	c := upgrade(host, w, r, caller, from)
	if c != nil && c.register(group) {
		c.reader.start()
	}
	return nil
}

// upgrade does the handshake. If that is refused, it has answered and returns nil.
func upgrade(host *session.Host, w http.ResponseWriter, r *http.Request, caller *grant.Caller, from netip.Addr) *conn {
	c, codec := new(conn), plainCodec
	if answer := negotiateDeflate(r.Header); answer != "" {
		w.Header().Set(extensionsHeader, answer)
		c.reader.deflate, codec = true, deflateCodec
	}
	c.Init(host, codec, c, caller, from)

	raw, early, err := wsframe.Upgrade(w, r)
	if err != nil {
		host.Log.Debug("handshake refused", "error", err)
		return nil
	}
	if err := c.socket.Adopt(raw, c); err != nil {
		host.Log.Debug("handshake refused", "error", err)
		_ = raw.Close()
		return nil
	}
	c.reader.conn, c.reader.early = c, string(early)
	return c
}
