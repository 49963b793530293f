package message

import "fmt"

// QoS is how hard the server tries to deliver a message. As a server's delivery
// mode, it is the best that the server offers.
type QoS string

// The two values of QoS.
const (
	Standard   QoS = "standard"   // at most once: no seq, never replayed
	Guaranteed QoS = "guaranteed" // in history, replayed after a break
)

// UnmarshalText accepts the two names and nothing else.
func (q *QoS) UnmarshalText(text []byte) error {
	switch QoS(text) {
	case Standard:
		*q = Standard
	case Guaranteed:
		*q = Guaranteed
	default:
		return fmt.Errorf("%.40q is neither %q nor %q", text, Guaranteed, Standard)
	}
	return nil
}
