//go:build !unix

package admit

import "math"

func mostSockets() int { return math.MaxInt }
