// Pebble is the floor under a guaranteed publish: a loop that makes Tidegate's three writes
// for each message (the message, its index entry and its subject's snapshot) in synced
// batches, and does nothing else. A request starts the loops, and its answer is their count.
package main

import (
	"encoding/binary"
	"errors"
	"flag"
	"fmt"
	"log"
	"net/http"
	"strconv"
	"sync/atomic"
	"time"

	"github.com/cockroachdb/pebble/v2"
	"github.com/cockroachdb/pebble/v2/bloom"
	"golang.org/x/sync/errgroup"

	"github.com/tidegate/tidegate/bench/internal/load"
)

func main() {
	listen := flag.String("listen", "127.0.0.1:8080", "`address` to listen on")
	flag.Parse()
	http.HandleFunc("GET /readyz", func(http.ResponseWriter, *http.Request) {})
	http.HandleFunc("GET /write", func(w http.ResponseWriter, r *http.Request) {
		number := func(name string) int {
			n, _ := strconv.Atoi(r.FormValue(name))
			return n
		}
		batch := load.Batch{Size: number("batch"), Subjects: number("subjects")}
		messages, err := write(r.FormValue("dir"), number("loops"), batch, time.Duration(number("ms"))*time.Millisecond)
		if err != nil {
			log.Fatal(err)
		}
		fmt.Fprint(w, messages)
	})
	log.Fatal(http.ListenAndServe(*listen, nil))
}

// write leaves the store open, since closing it is no part of the work.
func write(dir string, loops int, of load.Batch, duration time.Duration) (messages uint64, _ error) {
	// As in history/store.go.
	options := &pebble.Options{FormatMajorVersion: pebble.FormatTableFormatV6, CacheSize: 64 << 20, MemTableSize: 16 << 20}
	options.Levels[0].FilterPolicy = bloom.FilterPolicy(10)
	db, err := pebble.Open(dir, options)
	if err != nil {
		return 0, err
	}
	var head atomic.Uint64
	var group errgroup.Group
	end := time.Now().Add(duration)
	for number := range loops {
		group.Go(func() (err error) {
			for next := (load.Stamp{Publisher: number}); err == nil && time.Now().Before(end); next.Counter += of.Size {
				err = commit(db, of, next, head.Add(uint64(of.Size))-uint64(of.Size))
			}
			return err
		})
	}
	err = group.Wait()
	return head.Load(), err
}

func commit(db *pebble.DB, of load.Batch, next load.Stamp, seq uint64) (err error) {
	batch := db.NewBatch()
	defer batch.Close()
	var key, subject, record []byte
	data, now := next.Data(), uint64(time.Now().UnixMilli())
	for range of.Size {
		seq++
		subject = strconv.AppendInt(append(subject[:0], "/bulk/"...), int64(of.SubjectNumber(next)), 10)
		record = append(append(binary.AppendUvarint(binary.AppendUvarint(record[:0], seq), now), subject...), data...)
		next.Counter++

		key = binary.BigEndian.AppendUint64(append(key[:0], 'h'), seq)
		messageErr := batch.Set(key, record, nil)
		key = binary.BigEndian.AppendUint64(append(append(append(key[:0], 'i'), subject...), 0), seq)
		indexErr := batch.Set(key, record[:10], nil)
		key = append(append(key[:0], 's'), subject...)
		err = errors.Join(err, messageErr, indexErr, batch.Set(key, record, nil))
	}
	return errors.Join(err, batch.Commit(pebble.Sync))
}
