//go:build !linux

package netio

import (
	"errors"
	"syscall"
)

// parking needs epoll. Elsewhere there is none, and each connection keeps its reader.
type parking struct{}

func newParking() (*parking, error) { return nil, nil }

func (*parking) watch(syscall.RawConn, uint64) error { return errors.ErrUnsupported }
func (*parking) run(func(id uint64))                 {}
func (*parking) close()                              {}

func readNow(syscall.RawConn, []byte) (int, error) { return 0, errors.ErrUnsupported }
func readable(syscall.RawConn) bool                { return false }
