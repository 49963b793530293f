// Package lines reads a stream of text one line at a time, however an editor or
// a shell encoded it, and never waits for more than that line.
package lines

import (
	"bufio"
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"io"
	"strings"

	"github.com/tidegate/tidegate/internal/charset"
)

// A Reader yields the lines of a stream as UTF-8.
type Reader struct {
	in       *bufio.Reader
	charset  string
	maxBytes int
	number   int
}

// NewReader reads lines of up to maxBytes. The charset is chosen as by [charset.Decode].
func NewReader(in io.Reader, declared string, maxBytes int) *Reader {
	return &Reader{in: bufio.NewReaderSize(in, 256<<10), charset: strings.ToLower(declared), maxBytes: maxBytes}
}

// Number returns the place of the line that Next last returned or failed on, counted from 1.
func (r *Reader) Number() int {
	return r.number
}

// Next returns the next line that is not blank, without its LF or CRLF, or io.EOF.
// The caller owns the line.
func (r *Reader) Next() ([]byte, error) {
	if r.number == 0 {
		// A byte-order mark decides for the whole stream. Its first two bytes
		// must do, since a whole line may be no longer.
		start, err := r.in.Peek(2)
		if len(start) == 0 {
			r.number++
			return nil, err
		}
		r.charset = cmp.Or(charset.Marked(start), r.charset)
	}
	for {
		r.number++
		encoded, err := r.readLine()
		if err != nil {
			return nil, err
		}
		line, err := charset.Decode(encoded, r.charset)
		if err != nil {
			return nil, err
		}
		if len(bytes.TrimSpace(line)) > 0 {
			return bytes.TrimSuffix(bytes.TrimSuffix(line, []byte("\n")), []byte("\r")), nil
		}
	}
}

var wideNewlines = map[string]string{"utf-16": "\n\x00", "utf-16le": "\n\x00", "utf-16be": "\x00\n"}

func (r *Reader) readLine() ([]byte, error) {
	newline, wide := wideNewlines[r.charset]
	if !wide {
		newline = "\n"
	}
	var line []byte
	for !bytes.HasSuffix(line, []byte(newline)) {
		part, err := r.in.ReadSlice('\n')
		line = append(line, part...)
		if len(line)%len(newline) != 0 && (err == nil || errors.Is(err, bufio.ErrBufferFull)) {
			// In UTF-16 the byte 0x0a may be half of any character.
			var half byte
			if half, err = r.in.ReadByte(); err == nil {
				line = append(line, half)
			}
		}
		switch {
		case len(line) > r.maxBytes:
			return nil, fmt.Errorf("it is longer than %d bytes; split it into smaller messages", r.maxBytes)
		case errors.Is(err, io.EOF) && len(line) > 0:
			return line, nil
		case err != nil && !errors.Is(err, bufio.ErrBufferFull):
			return nil, err
		}
	}
	return line, nil
}
