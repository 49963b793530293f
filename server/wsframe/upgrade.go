package wsframe

import (
	"net/http"
	"strings"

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
