//go:build !unix

package machine

import "math"

// Files returns how many descriptors the process may have open. This system sets no limit.
func Files() int { return math.MaxInt32 }
