package netio

import (
	"bytes"
	"crypto/tls"
	"errors"
	"reflect"
	"sync"
	"syscall"
	"unsafe"
)

// A tlsInput is the reader's part of a [tlsBuffer].
type tlsInput struct {
	polled  syscall.RawConn // set while reads must not wait
	drained bool            // such a read has left nothing in the socket
	lent    *bytes.Buffer   // from recordBuffers, whose room TLS is using
}

// recordBuffers have room for the records that TLS reads.
var recordBuffers = sync.Pool{New: func() any { return bytes.NewBuffer(make([]byte, 0, 4<<10)) }}

// receive decrypts what has arrived. It ends with errDrained once neither the socket nor TLS has more to give.
func (b *tlsBuffer) receive(socket syscall.RawConn, p []byte) (n int, err error) {
	in := &b.input
	in.lend(b.above)
	in.polled, in.drained = socket, false
	for more := 0; n < len(p) && err == nil; n += more {
		more, err = b.above.Read(p[n:])
	}
	in.polled = nil
	if errors.Is(err, errDrained) {
		in.reclaim(b.above)
	}
	return n, err
}

func (b *tlsBuffer) Read(p []byte) (int, error) {
	in := &b.input
	switch {
	case in.polled == nil:
		return b.Conn.Read(p)
	case in.drained:
		return 0, errDrained
	}
	n, err := readNow(in.polled, p)
	in.drained = n < len(p)
	return n, err
}

// lend gives TLS room for its records, if it has none.
func (in *tlsInput) lend(conn *tls.Conn) {
	records := rawInputField.of(conn)
	if records != nil && records.Cap() == 0 {
		in.lent = recordBuffers.Get().(*bytes.Buffer)
		*records = *in.lent
	}
}

// reclaim takes the empty buffers from a TLS connection that has just asked for more bytes, and so has no text left in them.
//
// crypto/tls keeps them at the largest size that they have had, and has no way to ask for them:
// 4 KB after a browser's handshake, and 18 KB or more after one full record.
func (in *tlsInput) reclaim(conn *tls.Conn) {
	handshake := handField.of(conn)
	if handshake != nil && handshake.Len() == 0 {
		*handshake = bytes.Buffer{}
	}
	records := rawInputField.of(conn)
	if records == nil || records.Len() > 0 {
		return
	}
	if in.lent != nil {
		*in.lent = *records // which may have grown
		recordBuffers.Put(in.lent)
	}
	in.lent, *records = nil, bytes.Buffer{}
}

// A tlsField is the offset of a private buffer in a [tls.Conn], which only its reader uses.
// It is negative if this version of Go has no such buffer, and connections then keep theirs.
type tlsField int

var rawInputField, handField = findTLSField("rawInput"), findTLSField("hand")

func findTLSField(name string) tlsField {
	field, ok := reflect.TypeFor[tls.Conn]().FieldByName(name)
	if !ok || len(field.Index) != 1 || field.Type != reflect.TypeFor[bytes.Buffer]() {
		return -1
	}
	return tlsField(field.Offset)
}

func (f tlsField) of(conn *tls.Conn) *bytes.Buffer {
	if f < 0 {
		return nil
	}
	return (*bytes.Buffer)(unsafe.Add(unsafe.Pointer(conn), f))
}
