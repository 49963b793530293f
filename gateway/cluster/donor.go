package cluster

import (
	"cmp"
	"crypto/rand"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"sync"
	"time"

	"github.com/nats-io/nats.go"

	"github.com/tidegate/tidegate/history"
)

// A checkpoint passes between nodes in requests that its taker makes: one for an offer,
// one for each chunk of each file, and one to say that it is done.
const (
	chunkBytes = 512 << 10
	offerLife  = time.Minute // after its last use
)

type checkpointRequest struct {
	Offer  string `json:"offer"` // empty to ask for one
	File   int    `json:"file"`  // negative when done
	Offset int64  `json:"offset"`
}

type offer struct {
	ID    string      `json:"id"`
	Files []offerFile `json:"files"`

	dir  string
	used time.Time
}

type offerFile struct {
	Name string `json:"name"`
	Size int64  `json:"size"`
}

const errorHeader = "Tidegate-Error"

// A donor keeps the checkpoints that peers are taking.
type donor struct {
	dir string

	mu     sync.Mutex
	store  *history.Store // nil before the node has joined and after it has left
	offers map[string]*offer
}

func (d *donor) offerFrom(store *history.Store) {
	d.mu.Lock()
	defer d.mu.Unlock()
	d.store = store
}

func (d *donor) answer(msg *nats.Msg) {
	var request checkpointRequest
	answer := &nats.Msg{}
	err := json.Unmarshal(msg.Data, &request)
	if err == nil {
		answer.Data, err = d.serve(request)
	}
	if err != nil {
		answer.Header = nats.Header{errorHeader: {err.Error()}}
	}
	_ = msg.RespondMsg(answer) // the taker asks again
}

func (d *donor) serve(request checkpointRequest) ([]byte, error) {
	d.mu.Lock()
	defer d.mu.Unlock()
	o := d.offers[request.Offer]
	switch {
	case request.Offer == "":
		return d.makeOffer()
	case o == nil || request.File >= len(o.Files):
		return nil, errors.New("the checkpoint is no longer on offer")
	case request.File < 0:
		d.withdraw(o)
		return nil, nil
	}

	o.used = time.Now()
	file, err := os.Open(filepath.Join(o.dir, o.Files[request.File].Name))
	if err != nil {
		return nil, err
	}
	defer file.Close()
	return io.ReadAll(io.NewSectionReader(file, request.Offset, chunkBytes))
}

func (d *donor) makeOffer() ([]byte, error) {
	if d.store == nil {
		return nil, errors.New("this node has not joined")
	}
	if len(d.offers) == 0 {
		d.offers = make(map[string]*offer)
		_ = os.RemoveAll(d.dir) // what a crash left
	}
	id := rand.Text()
	o := &offer{ID: id, dir: filepath.Join(d.dir, id)}
	d.offers[id] = o // so that it expires even if it fails
	if err := d.store.Checkpoint(o.dir); err != nil {
		return nil, fmt.Errorf("make a checkpoint: %w", err)
	}
	entries, err := os.ReadDir(o.dir)
	for _, e := range entries {
		info, statErr := e.Info()
		if err = cmp.Or(err, statErr); err == nil {
			o.Files = append(o.Files, offerFile{Name: e.Name(), Size: info.Size()})
		}
	}
	if err != nil {
		return nil, err
	}
	o.used = time.Now()
	return json.Marshal(o)
}

func (d *donor) withdraw(o *offer) {
	delete(d.offers, o.ID)
	_ = os.RemoveAll(o.dir) // or else with the next first offer
}

// expire withdraws the offers that have not been used since the given time.
func (d *donor) expire(since time.Time) {
	d.mu.Lock()
	defer d.mu.Unlock()
	for _, o := range d.offers {
		if !o.used.After(since) {
			d.withdraw(o)
		}
	}
}

func (d *donor) close() {
	d.offerFrom(nil)
	d.expire(time.Now())
}
