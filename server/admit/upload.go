package admit

import (
	"io"
	"net"
	"net/http"
	"time"

	"github.com/tidegate/tidegate/internal/fair"
)

// An upload is the body of a request. Its socket is not in use while it waits for more.
type upload struct {
	io.ReadCloser
	socket *Socket
	shared bool // the socket has other requests too
	payer  fair.Payer

	// Changed under the pool's lock, from when a read has left some of the body to come.
	began   time.Time
	holding fair.Holding[*upload]
}

// ChargeUpload says whose the body of a request is.
func ChargeUpload(r *http.Request, payer fair.Payer) {
	if u, ok := r.Body.(*upload); ok {
		u.payer = payer
	}
}

func (u *upload) Read(p []byte) (int, error) {
	u.socket.Await()
	n, err := u.ReadCloser.Read(p)
	if !u.socket.Use() {
		return 0, net.ErrClosed
	}
	switch {
	case u.shared:
	case err != nil:
		u.end()
	case u.began.IsZero():
		u.begin()
	}
	return n, err
}

func (u *upload) begin() {
	pool := u.socket.pool
	pool.mu.Lock()
	defer pool.mu.Unlock()
	u.began, u.holding.Owner = time.Now(), u
	pool.uploads.Add(&u.holding, u.payer, 1)
}

func (u *upload) end() {
	if u.began.IsZero() {
		return
	}
	pool := u.socket.pool
	pool.mu.Lock()
	defer pool.mu.Unlock()
	pool.uploads.Remove(&u.holding)
}

// overdueUpload returns the socket of the oldest upload of a payer who has many, however alive that is.
// A byte now and then would otherwise keep every socket. The caller holds the pool's lock.
func (p *Pool) overdueUpload() *Socket {
	const few = 8
	h, count := p.uploads.Heaviest()
	if count <= few || time.Since(h.Owner.began) < p.stalled.grace || h.Owner.socket.users.Load() > 0 {
		return nil
	}
	p.uploads.Remove(h)
	if h.Owner.socket.closed {
		return nil
	}
	return h.Owner.socket
}
