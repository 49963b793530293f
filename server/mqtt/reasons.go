package mqtt

import (
	"errors"
	"fmt"

	"github.com/tidegate/tidegate/internal/fault"
	"github.com/tidegate/tidegate/server/mqtt/packet"
)

// reasonOf returns the code for err in a packet of the given type.
func reasonOf(err error, in packet.Type) packet.Reason {
	candidates := reasons[fault.Public(err).Code]
	broken := brokenBy(err)
	if broken != nil {
		candidates = []packet.Reason{broken.Reason}
	}
	for _, reason := range candidates {
		if reason.ValidIn(in) {
			return reason
		}
	}
	return packet.ImplementationSpecificError
}

// reasons has the codes for a fault, the most exact first, since each type of packet allows only some.
var reasons = map[fault.Code][]packet.Reason{
	fault.BadSubject:   {packet.TopicNameInvalid, packet.TopicFilterInvalid},
	fault.Unauthorized: {packet.NotAuthorized},
	fault.TokenExpired: {packet.BadUserNameOrPassword, packet.NotAuthorized},
	fault.Forbidden:    {packet.NotAuthorized},
	fault.TooLarge:     {packet.PacketTooLarge, packet.QuotaExceeded},
	fault.Replaced:     {packet.SessionTakenOver, packet.ServerUnavailable},
	fault.RateLimited:  {packet.QuotaExceeded},
	fault.StorageFull:  {packet.QuotaExceeded},
	fault.Overloaded:   {packet.ServerBusy, packet.QuotaExceeded},
	fault.Unavailable:  {packet.ServerUnavailable, packet.ServerBusy, packet.UnspecifiedError},
}

// textOf returns what a client may be told about err.
func textOf(err error) string {
	broken := brokenBy(err)
	if broken != nil {
		return broken.Text
	}
	return fault.Public(fault.WithoutIndex(err)).Message
}

// brokenBy returns the error of MQTT's own that err is, or nil.
func brokenBy(err error) *packet.Error {
	broken, _ := errors.AsType[*packet.Error](err)
	return broken
}

func brokenf(reason packet.Reason, format string, args ...any) error {
	return &packet.Error{Reason: reason, Text: fmt.Sprintf(format, args...)}
}
