package config

import (
	"fmt"
	"math"
	"strconv"
	"strings"

	"github.com/dustin/go-humanize"
)

// Bytes is a size, written as 4096, 512KiB or 10GB.
type Bytes int64

// Binary units of [Bytes].
const (
	KiB Bytes = 1 << (10 * (iota + 1))
	MiB
	GiB
)

// String returns b exactly, in the largest unit that divides it.
func (b Bytes) String() string {
	for _, unit := range []struct {
		size Bytes
		name string
	}{{1 << 40, "TiB"}, {1e12, "TB"}, {GiB, "GiB"}, {1e9, "GB"}, {MiB, "MiB"}, {1e6, "MB"}, {KiB, "KiB"}} {
		if b != 0 && b%unit.size == 0 {
			return fmt.Sprintf("%d%s", b/unit.size, unit.name)
		}
	}
	return strconv.FormatInt(int64(b), 10)
}

// ParseBytes reads a size above zero.
func ParseBytes(text string) (Bytes, error) {
	size, err := humanize.ParseBytes(text)
	// The library drops commas, and so would read 1,5GB as 15GB.
	if err != nil || size == 0 || size > math.MaxInt64 || strings.Contains(text, ",") {
		return 0, fmt.Errorf("%.40q is not a size above zero; write it like 4096, 512KiB or 10GB", text)
	}
	return Bytes(size), nil
}
