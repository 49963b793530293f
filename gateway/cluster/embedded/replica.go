package embedded

import (
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"time"

	"github.com/cockroachdb/pebble/v2/vfs"
	"github.com/nats-io/nats-server/v2/server"

	"github.com/tidegate/tidegate/internal/durable"
	"github.com/tidegate/tidegate/internal/wait"
)

const handOverWithin = time.Second

// A replica is a voter's copy of the stream, in a directory of its own.
type replica struct {
	empty bool // the directory was, at this start
	lock  io.Closer
}

// openReplica locks dir, which NATS does not. It refuses the replica of another address, since
// that may be a copy of one that is in use, and the two would then vouch for the same writes.
func openReplica(dir, address string) (*replica, error) {
	if err := os.MkdirAll(dir, 0o700); err != nil {
		return nil, err
	}
	lock, err := vfs.Default.Lock(filepath.Join(dir, "LOCK"))
	if err != nil {
		return nil, fmt.Errorf("another process has it (%w); stop that node first", err)
	}
	r, file := &replica{lock: lock}, filepath.Join(dir, "address")
	owner, err := os.ReadFile(file)
	switch {
	case errors.Is(err, fs.ErrNotExist), err == nil && len(owner) == 0:
		r.empty, err = true, writeOwner(file, address)
	case err == nil && string(owner) != address:
		err = fmt.Errorf("it belongs to the voter at %.80s, and this node is %s; if the node has moved, or its disk is a copy, remove that directory", owner, address)
	}
	return r, err
}

func writeOwner(path, address string) error {
	file, err := os.Create(path)
	if err != nil {
		return err
	}
	_, err = file.WriteString(address)
	dir := filepath.Dir(path)
	return errors.Join(err, file.Sync(), file.Close(), durable.SyncDir(vfs.Default, dir), durable.SyncDir(vfs.Default, filepath.Dir(dir)))
}

// CheckReplica returns an error unless a voter's replica has caught up and counts, so that the cluster could do without another one.
func (s *Server) CheckReplica() error {
	switch {
	case s.replica == nil:
		return nil
	case !s.nats.JetStreamIsStreamAssigned(account, s.config.Name):
		return errors.New("the stream has its voters, and this node is not among them; it takes the place of one that is stopped")
	case s.nats.Healthz(nil).Error != "", s.replica.empty && s.moving():
		return errors.New("this node's replica of the stream is catching up")
	default:
		return nil
	}
}

// moving reports whether the stream is on its way to other voters. A new one has no vote until that is over, even if it is up to date.
func (s *Server) moving() bool {
	detail, err := s.nats.JszAccount(&server.JSzOptions{Account: account, Streams: true})
	return err != nil || len(detail.Streams) == 0 || detail.Streams[0].Cluster == nil || detail.Streams[0].Cluster.Desired != nil
}

// handOver waits until another voter leads the stream. The nodes then move their consumers there by themselves.
func (s *Server) handOver() {
	if !s.nats.JetStreamIsStreamLeader(account, s.config.Name) || s.nats.JetStreamStepdownStream(account, s.config.Name) != nil {
		return
	}
	ctx, cancel := context.WithTimeout(context.Background(), handOverWithin)
	defer cancel()
	for !s.led() && ctx.Err() == nil {
		wait.Sleep(ctx, 5*time.Millisecond)
	}
}

// led reports whether the server follows a leader of the stream.
func (s *Server) led() bool {
	for _, group := range (*s.nats.Raftz(&server.RaftzOptions{AccountFilter: account}))[account] {
		if group.Leader != "" && group.Leader != group.ID {
			return true
		}
	}
	return false
}
