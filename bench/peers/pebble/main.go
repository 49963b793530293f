// Pebble is the store without a server: a loop that makes up to three writes for each message in synced
// batches, and does nothing else. They are named by Tidegate's tables: the message (h), its index entry (i)
// and its subject's snapshot (s). A request starts the loops, and its answer is their count.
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
		messages, err := write(r.FormValue("dir"), r.FormValue("tables"), number("loops"), batch, time.Duration(number("ms"))*time.Millisecond)
		if err != nil {
			log.Fatal(err)
		}
		fmt.Fprint(w, messages)
	})
	log.Fatal(http.ListenAndServe(*listen, nil))
}

// write leaves the store open, since closing it is no part of the work.
func write(dir, tables string, loops int, of load.Batch, duration time.Duration) (messages uint64, _ error) {
	// As in history/open.go.
	options := &pebble.Options{FormatMajorVersion: pebble.FormatTableFormatV6, CacheSize: 64 << 20, MemTableSize: 16 << 20}
	options.Levels[0].FilterPolicy = bloom.FilterPolicy(10)
	options.Experimental.SpanPolicyFunc = func(first []byte) (pebble.SpanPolicy, []byte, error) {
		return pebble.SpanPolicy{}, []byte{first[0] + 1}, nil
	}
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
				err = commit(db, tables, of, next, head.Add(uint64(of.Size))-uint64(of.Size))
			}
			return err
		})
	}
	err = group.Wait()
	return head.Load(), err
}

// commit writes one table after another, as Tidegate does, which Pebble takes fastest.
func commit(db *pebble.DB, tables string, of load.Batch, first load.Stamp, after uint64) (err error) {
	batch := db.NewBatch()
	defer batch.Close()
	var key, subject, record []byte
	data, now := first.Data(), uint64(time.Now().UnixMilli())
	for _, table := range []byte(tables) {
		for i := range of.Size {
			seq, number := after+uint64(i)+1, of.SubjectNumber(load.Stamp{Publisher: first.Publisher, Counter: first.Counter + i})
			subject = strconv.AppendInt(append(subject[:0], "/bulk/"...), int64(number), 10)
			record = append(append(binary.AppendUvarint(binary.AppendUvarint(record[:0], seq), now), subject...), data...)
			switch key = append(key[:0], table); table {
			case 'h':
				key = binary.BigEndian.AppendUint64(key, seq)
			case 'i':
				key, record = binary.BigEndian.AppendUint64(append(append(key, subject...), 0), seq), record[:10]
			case 's':
				key = append(key, subject...)
			}
			err = errors.Join(err, batch.Set(key, record, nil))
		}
	}
	return errors.Join(err, batch.Commit(pebble.Sync))
}
