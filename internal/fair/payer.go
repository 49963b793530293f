// Package fair shares what is scarce among those who ask for it. Each kind of thing has its own tool:
// [Turns] for time, a [Ledger] for what can be taken back, and a [Reserve] for what cannot.
// Turns and a ledger keep nothing for a payer who has nothing.
package fair

import (
	"fmt"
	"net/netip"
	"slices"
)

// A Payer is whoever is charged for a request. The zero value is the server itself.
type Payer struct {
	Kind Kind   `json:"kind"`
	Name string `json:"name"`
}

// A Kind says what the name of a payer is.
type Kind uint8

// The kinds of payer.
const (
	Server  Kind = iota
	User         // a token's sub, whichever token it is
	Address      // of a caller without a token
	Bridge       // a source
)

var kindNames = []string{"server", "user", "address", "bridge"}

func (k Kind) String() string {
	return kindNames[k]
}

// MarshalText implements [encoding.TextMarshaler].
func (k Kind) MarshalText() ([]byte, error) {
	return []byte(k.String()), nil
}

// UnmarshalText implements [encoding.TextUnmarshaler].
func (k *Kind) UnmarshalText(text []byte) error {
	i := slices.Index(kindNames, string(text))
	if i < 0 {
		return fmt.Errorf("%q is no kind of caller", text)
	}
	*k = Kind(i)
	return nil
}

// At returns the payer for callers at an address. One IPv6 host has a whole /64.
func At(address netip.Addr) Payer {
	if !address.Is6() {
		return Payer{Address, address.String()}
	}
	network, _ := address.Prefix(64) // fails only for a length that does not fit
	return Payer{Address, network.String()}
}
