package wsframe

import (
	"bufio"
	"net"
	"net/http"
	"strings"

	"github.com/coder/websocket"

	"github.com/tidegate/tidegate/internal/fault"
)

// CheckUpgrade returns an error unless a request asks for a WebSocket.
func CheckUpgrade(r *http.Request) error {
	if !strings.Contains(strings.ToLower(r.Header.Get("Upgrade")), "websocket") {
		return fault.Errorf(fault.BadRequest,
			"this route needs a WebSocket handshake; behind a proxy, pass the Upgrade and Connection headers on")
	}
	return nil
}

// Upgrade has coder/websocket do the handshake of a request whose origin has been checked. It returns the
// connection, and what net/http had read past the handshake. After an error, the request has been answered.
func Upgrade(w http.ResponseWriter, r *http.Request, subprotocols ...string) (raw net.Conn, early []byte, _ error) {
	taken := &hijacker{ResponseWriter: w}
	ws, err := websocket.Accept(taken, r, &websocket.AcceptOptions{InsecureSkipVerify: true, Subprotocols: subprotocols})
	if err != nil {
		return nil, nil, err
	}
	_ = ws.CloseNow() // the library is done, and has nothing real to close
	return taken.raw, taken.early, nil
}

// A hijacker keeps the connection for itself, and gives the library one that leads nowhere.
type hijacker struct {
	http.ResponseWriter
	raw   net.Conn
	early []byte
}

func (h *hijacker) Hijack() (net.Conn, *bufio.ReadWriter, error) {
	raw, theirs, err := http.NewResponseController(h.ResponseWriter).Hijack()
	if err != nil {
		return nil, nil, err
	}
	early, _ := theirs.Peek(theirs.Reader.Buffered())
	h.raw, h.early = raw, append([]byte(nil), early...)
	return nowhere{}, theirs, nil
}

// nowhere is a connection that can only be closed.
type nowhere struct{ net.Conn }

func (nowhere) Close() error { return nil }
