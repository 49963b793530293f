//go:build !linux && !darwin

package socket

import "net"

// LimitUnsent does nothing on a system without TCP_NOTSENT_LOWAT.
func LimitUnsent(net.Conn) {}
