package netio

import (
	"errors"
	"io"
	"os"
	"syscall"
	"unsafe"

	"golang.org/x/sys/unix"
)

// parking watches sockets that have no reader, which saves each of them a goroutine's
// stack. Its epoll instance waits in Go's own poller, so it holds no thread either.
type parking struct {
	fd   int
	file *os.File
	raw  syscall.RawConn
}

func newParking() (*parking, error) {
	fd, err := unix.EpollCreate1(unix.EPOLL_CLOEXEC)
	if err != nil {
		return nil, err
	}
	if err := unix.SetNonblock(fd, true); err != nil {
		return nil, errors.Join(err, unix.Close(fd))
	}
	p := &parking{fd: fd, file: os.NewFile(uintptr(fd), "epoll")}
	if p.raw, err = p.file.SyscallConn(); err != nil {
		return nil, errors.Join(err, p.file.Close())
	}
	return p, nil
}

// watch has id reported once, when the socket can be read or has ended. It goes by
// id because a descriptor's number is reused as soon as it is closed.
func (p *parking) watch(socket syscall.RawConn, id uint64) error {
	event := unix.EpollEvent{Events: unix.EPOLLIN | unix.EPOLLRDHUP | unix.EPOLLONESHOT, Fd: int32(id), Pad: int32(id >> 32)}
	var err error
	closed := socket.Control(func(fd uintptr) {
		if err = unix.EpollCtl(p.fd, unix.EPOLL_CTL_MOD, int(fd), &event); errors.Is(err, unix.ENOENT) {
			err = unix.EpollCtl(p.fd, unix.EPOLL_CTL_ADD, int(fd), &event)
		}
	})
	return errors.Join(closed, err)
}

// run reports ids until close is called.
func (p *parking) run(readable func(id uint64)) {
	events := make([]unix.EpollEvent, 256)
	_ = p.raw.Read(func(fd uintptr) (done bool) { // fails only when closed
		for {
			n, err := unix.EpollWait(int(fd), events, 0)
			if errors.Is(err, unix.EINTR) {
				continue
			}
			for _, event := range events[:max(n, 0)] {
				readable(uint64(uint32(event.Fd)) | uint64(event.Pad)<<32)
			}
			if n < len(events) {
				return false
			}
		}
	})
}

func (p *parking) close() {
	_ = p.file.Close()
}

// readNow reads what has arrived, or returns errDrained. Its system call is of the same kind as that of writeNow.
func readNow(socket syscall.RawConn, p []byte) (int, error) {
	var n int
	var errno syscall.Errno
	closed := socket.Read(func(fd uintptr) (done bool) {
		got, _, failure := unix.RawSyscall6(unix.SYS_RECVFROM, fd, uintptr(unsafe.Pointer(&p[0])), uintptr(len(p)), unix.MSG_DONTWAIT, 0, 0)
		n, errno = int(got), failure
		return true
	})
	switch {
	case closed != nil:
		return 0, closed
	case errno == unix.EAGAIN, errno == unix.EINTR:
		return 0, errDrained
	case errno != 0:
		return 0, errno
	case n == 0:
		return 0, io.EOF
	default:
		return n, nil
	}
}

// readable reports whether a socket has bytes to read, or has ended.
func readable(socket syscall.RawConn) bool {
	var n int
	closed := socket.Control(func(fd uintptr) {
		n, _ = unix.Poll([]unix.PollFd{{Fd: int32(fd), Events: unix.POLLIN}}, 0)
	})
	return closed != nil || n != 0
}
