package mqtt

import (
	"cmp"
	"net/http"
	"net/netip"
	"slices"
	"strings"
	"sync/atomic"

	"github.com/tidegate/tidegate/internal/fault"
	"github.com/tidegate/tidegate/internal/grant"
	"github.com/tidegate/tidegate/server/admit"
	"github.com/tidegate/tidegate/server/wsframe"
)

const subprotocol = "mqtt"

// Upgrade serves MQTT on a WebSocket whose origin has been checked, and returns once the CONNECT has been
// answered. caller applies unless that has a password. If Upgrade returns an error, it has written no response.
func (l *Listener) Upgrade(w http.ResponseWriter, r *http.Request, caller *grant.Caller, from netip.Addr) error {
	if !l.Config.Load().MQTT.Enabled() {
		return fault.Errorf(fault.NotFound, "MQTT is off on this server; set mqtt.listen, which also opens this route")
	}
	if err := wsframe.CheckUpgrade(r); err != nil {
		return err
	}
	if !offersMQTT(r.Header) {
		return fault.Errorf(fault.BadRequest, "this route speaks MQTT 3.1.1 and 5; ask for the WebSocket subprotocol %q", subprotocol)
	}
	raw, early, err := wsframe.Upgrade(w, r, subprotocol)
	if err != nil {
		l.Log.Debug("handshake refused", "error", err)
		return nil
	}
	defer admit.AwaitReader(r.Context())()
	h := &handshake{listener: l, raw: raw, ws: new(webSocket), early: early, caller: caller, from: from}
	h.run()
	return nil
}

func offersMQTT(header http.Header) bool {
	offered := strings.Split(strings.Join(header.Values("Sec-WebSocket-Protocol"), ","), ",")
	return slices.ContainsFunc(offered, func(name string) bool { return strings.EqualFold(strings.TrimSpace(name), subprotocol) })
}

// A webSocket is the framing of one connection. Packets may span its frames, and share them.
type webSocket struct {
	stream wsframe.Stream         // reader only
	pong   atomic.Pointer[[]byte] // only the latest ping needs an answer, so they cannot pile up
	status atomic.Uint32          // to close with; zero until the client has closed or broken the stream
}

// unframe replaces the bytes that have arrived with those of MQTT, and reports whether more may follow.
func (w *webSocket) unframe(arrived []byte) (data []byte, more bool) {
	data, status := w.stream.Unframe(arrived)
	pong := w.stream.TakePong()
	if pong != nil {
		w.pong.Store(new(pong))
	}
	w.status.Store(uint32(status))
	return data, status == 0
}

// frame makes one frame of out[start:], and adds the control frames that are due.
func (w *webSocket) frame(out []byte, start int, last bool) []byte {
	if len(out) > start {
		var header [wsframe.MaxHeaderBytes]byte
		out = slices.Insert(out, start, wsframe.AppendHeader(header[:0], wsframe.Final|wsframe.Binary, len(out)-start)...)
	}
	if w.pong.Load() != nil {
		out = append(out, *w.pong.Swap(nil)...)
	}
	if last {
		out = wsframe.AppendClose(out, cmp.Or(uint16(w.status.Load()), wsframe.NormalClosure), "")
	}
	return out
}
