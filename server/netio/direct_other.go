//go:build !unix

package netio

// writeNow takes nothing on this system, so every write goes the way that may wait.
func writeNow(int, []byte) int { return 0 }
