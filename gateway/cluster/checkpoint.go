package cluster

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"math/rand/v2"
	"os"
	"path/filepath"
	"time"

	"github.com/cockroachdb/pebble/v2/vfs"

	"github.com/tidegate/tidegate/history"
	"github.com/tidegate/tidegate/internal/durable"
	"github.com/tidegate/tidegate/internal/wait"
)

// takeCheckpoint replaces the store with a copy of a peer's, provided that the copy has
// all that the store has. Until the copy is whole and checked, the store stays as it is.
func (j *joiner) takeCheckpoint(ctx context.Context, donors []announcement, s stream) error {
	from := donors[rand.IntN(len(donors))]
	dir := j.config.StoreDir()
	outgoing := dir + ".outgoing"
	incoming, err := history.Stage(dir)
	defer incoming.Discard()
	if err := errors.Join(err, os.RemoveAll(outgoing)); err != nil {
		return err
	}

	t := transfer{connection: j.connection, from: from}
	if err := t.run(ctx, incoming.Dir); err != nil {
		return fmt.Errorf("take a checkpoint from %s: %w", from.Address, err)
	}
	if err := j.checkCopy(incoming.Dir, s); err != nil {
		return err
	}

	// A crash between the renames leaves no store, and the next start takes another checkpoint.
	if err := errors.Join(j.close(), os.Rename(dir, outgoing), incoming.Install()); err != nil {
		return refuse("put the checkpoint in place: %w", err)
	}
	if err := errors.Join(j.open(), os.RemoveAll(outgoing)); err != nil {
		return err
	}
	j.log.Info("installed the checkpoint", "seq", j.store.State().Head)
	return nil
}

func (j *joiner) checkCopy(dir string, s stream) error {
	copied, err := history.OpenCopy(vfs.Default, dir, j.log)
	if err != nil {
		return fmt.Errorf("check the checkpoint: %w", err)
	}
	ours, theirs := j.store.State(), copied.State()
	switch err := copied.Close(); {
	case err != nil:
		return err
	case theirs.Epoch() != s.origin.epoch:
		return errors.New("the checkpoint belongs to an earlier stream")
	case ours.Blank() || theirs.Knows(ours.Epoch(), ours.Head):
		return nil
	case ours.Epoch() == theirs.Epoch():
		return errors.New("the checkpoint is older than this node's store")
	default:
		return refuse("this node's store is of another lineage: the cluster's history does not include its seq %d; %s", ours.Head, keepOrDrop)
	}
}

// A transfer is one attempt to fetch a checkpoint.
type transfer struct {
	*connection
	from         announcement
	offer        offer
	total, taken int64
	logged       time.Time
}

func (t *transfer) run(ctx context.Context, dir string) error {
	text, err := t.ask(ctx, checkpointRequest{}, offerLife/2)
	if err == nil {
		err = json.Unmarshal(text, &t.offer)
	}
	if err != nil {
		return err
	}
	defer func() {
		_, _ = t.ask(ctx, checkpointRequest{Offer: t.offer.ID, File: -1}, requestTimeout) // or else it expires
	}()

	for _, file := range t.offer.Files {
		t.total += file.Size
	}
	for i, file := range t.offer.Files {
		if !fs.ValidPath(file.Name) || file.Name != filepath.Base(file.Name) {
			return fmt.Errorf("it names the file %q", file.Name)
		}
		if err := t.fetch(ctx, i, filepath.Join(dir, file.Name)); err != nil {
			return err
		}
	}
	return durable.SyncDir(vfs.Default, dir)
}

func (t *transfer) fetch(ctx context.Context, index int, path string) (err error) {
	file, err := os.Create(path)
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, file.Sync(), file.Close()) }()

	for offset := int64(0); offset < t.offer.Files[index].Size; {
		if time.Since(t.logged) >= 2*time.Second {
			t.log.Info("taking a checkpoint", "from", t.from.Address, "percent", 100*t.taken/t.total, "bytes", t.taken, "total", t.total)
			t.logged = time.Now()
		}
		var chunk []byte
		for range 3 { // hours of transfer should not be lost to one reconnect
			if chunk, err = t.ask(ctx, checkpointRequest{Offer: t.offer.ID, File: index, Offset: offset}, 2*requestTimeout); err == nil || !wait.Sleep(ctx, time.Second) {
				break
			}
		}
		if err == nil && len(chunk) == 0 {
			err = fmt.Errorf("%s ends early", filepath.Base(path))
		}
		if err == nil {
			_, err = file.Write(chunk)
		}
		if err != nil {
			return err
		}
		offset += int64(len(chunk))
		t.taken += int64(len(chunk))
	}
	return nil
}

func (t *transfer) ask(ctx context.Context, request checkpointRequest, timeout time.Duration) ([]byte, error) {
	ctx, cancel := context.WithTimeout(ctx, timeout)
	defer cancel()
	text, err := json.Marshal(request)
	if err != nil {
		return nil, err
	}
	answer, err := t.conn.RequestWithContext(ctx, t.subject("checkpoint", t.from.Node.Node), text)
	if err != nil {
		return nil, err
	}
	failure := answer.Header.Get(errorHeader)
	if failure != "" {
		return nil, errors.New(failure)
	}
	return answer.Data, nil
}
