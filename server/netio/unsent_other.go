//go:build !linux && !darwin

package netio

import "syscall"

// limitUnsent does nothing on a system without TCP_NOTSENT_LOWAT.
func limitUnsent(_, _ string, _ syscall.RawConn) error { return nil }
