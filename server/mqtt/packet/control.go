package packet

// Pingreq shows that a client is alive.
type Pingreq struct{}

func (*Pingreq) decode(*reader) {}

// Append adds the whole packet to dst.
func (*Pingreq) Append(dst []byte, _ Version) []byte { return append(dst, PINGREQ.first(), 0) }

// Pingresp answers a PINGREQ.
type Pingresp struct{}

func (*Pingresp) decode(*reader) {}

// Append adds the whole packet to dst.
func (*Pingresp) Append(dst []byte, _ Version) []byte { return append(dst, PINGRESP.first(), 0) }

// Disconnect is the last packet of a connection. In 3.1.1 only a client may send it.
type Disconnect struct {
	Reason     Reason
	Properties Properties
}

func (p *Disconnect) decode(r *reader) {
	p.Reason = r.outcome(&p.Properties, ofDisconnect)
	if r.fromServer && p.Properties.SessionExpiry.Set {
		r.fail(ProtocolError, "only a client's has a session expiry")
	}
}

// Append adds the whole packet to dst.
func (p *Disconnect) Append(dst []byte, v Version) []byte {
	dst, start := BeginLength(append(dst, DISCONNECT.first()))
	return EndLength(appendOutcome(dst, v, p.Reason, &p.Properties, ofDisconnect), start)
}

// Auth is a step of enhanced authentication, which only MQTT 5 has.
type Auth struct {
	Reason     Reason
	Properties Properties
}

func (p *Auth) decode(r *reader) {
	empty := len(r.rest) == 0
	p.Reason = r.outcome(&p.Properties, ofAuth)
	if !empty && !p.Properties.AuthenticationMethod.Set {
		r.fail(ProtocolError, "it has no authentication method")
	}
}

// Append adds the whole packet to dst.
func (p *Auth) Append(dst []byte, v Version) []byte {
	dst, start := BeginLength(append(dst, AUTH.first()))
	return EndLength(appendOutcome(dst, v, p.Reason, &p.Properties, ofAuth), start)
}
