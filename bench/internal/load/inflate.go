package load

import (
	"bytes"
	"io"
	"sync"
	"time"

	"github.com/klauspost/compress/flate"
)

// streamEnd makes a whole stream of a compressed frame's payload; see RFC 7692, section 7.2.2.
const streamEnd = "\x00\x00\xff\xff\x01\x00\x00\xff\xff"

type inflater struct {
	deflated, text bytes.Buffer
	reader         io.Reader
}

var inflaters = sync.Pool{New: func() any { return &inflater{reader: flate.NewReader(new(bytes.Buffer))} }}

// handleLines inflates a payload, and handles each of the frames that were joined in it.
func handleLines(payload []byte, at time.Time, handle handler) error {
	in := inflaters.Get().(*inflater)
	defer inflaters.Put(in)
	in.deflated.Reset()
	in.deflated.Write(payload)
	in.deflated.WriteString(streamEnd)
	_ = in.reader.(flate.Resetter).Reset(&in.deflated, nil) // It cannot fail.
	in.text.Reset()
	if _, err := in.text.ReadFrom(in.reader); err != nil {
		return err
	}
	for line := range bytes.SplitSeq(in.text.Bytes(), []byte("\n")) {
		if err := handle(line, at); err != nil {
			return err
		}
	}
	return nil
}
