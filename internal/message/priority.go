package message

import "fmt"

// A Priority orders the subscriptions of one connection. The zero value is unset.
type Priority string

// The priorities, from the most urgent down.
const (
	High   Priority = "high"
	Normal Priority = "normal"
	Low    Priority = "low"
)

// UnmarshalText accepts the three names and nothing else.
func (p *Priority) UnmarshalText(text []byte) error {
	for _, known := range []Priority{High, Normal, Low} {
		if string(text) == string(known) {
			*p = known
			return nil
		}
	}
	return fmt.Errorf("%.40q is not a priority; use %q, %q or %q", text, High, Normal, Low)
}

// A Rank is a priority as a number. The lower is the more urgent, and zero is [Normal].
type Rank int8

// The ranks.
const (
	HighRank Rank = iota - 1
	NormalRank
	LowRank
)

// Rank returns that of p. An unset priority is normal.
func (p Priority) Rank() Rank {
	switch p {
	case High:
		return HighRank
	case Low:
		return LowRank
	default:
		return NormalRank
	}
}
