package httpapi

import (
	"bytes"
	"compress/gzip"
	"errors"
	"io"
	"mime"
	"net/http"
	"os"
	"strings"

	"github.com/go-json-experiment/json/jsontext"
	"github.com/labstack/echo/v4"

	"github.com/tidegate/tidegate/internal/charset"
	"github.com/tidegate/tidegate/internal/fault"
	"github.com/tidegate/tidegate/internal/media"
	"github.com/tidegate/tidegate/internal/wire"
	"github.com/tidegate/tidegate/server/admit"
)

// A body is a request's content, decompressed and not empty.
type body struct {
	content   []byte
	mediaType string
	charset   string
}

var errEmptyBody = fault.Errorf(fault.BadRequest, `the body is empty; send the data in it, as in curl -d '{"price":1}'`)

func readBody(c *call, limit int64, setting string) (b body, err error) {
	r := c.Request()
	b.mediaType = r.Header.Get(echo.HeaderContentType)
	if b.mediaType != "" && b.mediaType != echo.MIMEApplicationJSON {
		var parameters map[string]string
		if b.mediaType, parameters, err = mime.ParseMediaType(b.mediaType); err != nil {
			return b, fault.Errorf(fault.BadRequest, "the Content-Type is malformed (%v); send one such as application/json", err)
		}
		b.charset = parameters["charset"]
	}

	if r.ContentLength <= limit {
		b.content, err = readContent(r, &c.share, limit+1)
	}
	switch {
	case err != nil:
		return b, err
	case r.ContentLength > limit || int64(len(b.content)) > limit:
		return b, fault.Errorf(fault.TooLarge, "the body is larger than the limit of %d bytes (%s); send less at a time", limit, setting)
	case len(b.content) == 0:
		return b, errEmptyBody
	}
	return b, nil
}

// readContent returns up to maxBytes bytes of the body, after decompression, once it is the turn of share.
func readContent(r *http.Request, share *admit.Share, maxBytes int64) ([]byte, error) {
	encoding := strings.ToLower(r.Header.Get(echo.HeaderContentEncoding))
	packed := encoding == "gzip" || encoding == "x-gzip"
	if !packed && encoding != "" && encoding != "identity" {
		return nil, fault.Errorf(fault.BadRequest, "the Content-Encoding %.40q is not supported; use gzip or none", encoding)
	}
	sent := maxBytes
	if r.ContentLength > 0 {
		sent = min(sent, r.ContentLength)
	}
	content, err := readAll(r.Body, share, sent)
	if err == nil {
		err = share.CompleteSoon(r.Context(), packed || len(content) > admit.FreeBytes)
	}
	if err != nil || !packed || int64(len(content)) == maxBytes {
		return content, err
	}
	unpacked, err := gzip.NewReader(bytes.NewReader(content))
	if err != nil {
		return nil, fault.Errorf(fault.BadRequest, "the body is not gzip (%v); compress it, or leave out Content-Encoding", err)
	}
	return readAll(unpacked, share, maxBytes)
}

func readAll(source io.Reader, share *admit.Share, maxBytes int64) ([]byte, error) {
	switch content, err := share.ReadAll(source, maxBytes); {
	case err == nil, errors.Is(err, admit.ErrInboundFull):
		return content, err
	case errors.Is(err, os.ErrDeadlineExceeded):
		return nil, fault.Errorf(fault.BadRequest, "the body did not arrive in time (limits.body_timeout); send less at a time")
	default:
		return nil, fault.Errorf(fault.BadRequest, "the body could not be read (%v); send all of it", err)
	}
}

// text returns the content as UTF-8. An error points to forBytes, the route's way to send what is not text.
func (b body) text(forBytes string) ([]byte, error) {
	text, err := charset.Decode(b.content, b.charset)
	if err != nil {
		return nil, fault.Errorf(fault.BadRequest, "%v, or send bytes as %s", err, forBytes)
	}
	if len(text) == 0 {
		return nil, errEmptyBody
	}
	return text, nil
}

// data returns the content as the data of one message: JSON, or else bytes.
func (b body) data() (data []byte, binary bool, err error) {
	kind := media.KindOf(b.mediaType)
	if kind == media.Bytes {
		return b.content, true, nil
	}

	text, err := b.text(echo.MIMEOctetStream)
	if err != nil {
		return nil, false, err
	}
	if data, err = kind.AsJSON(text, wire.CompactJSON); data != nil || err != nil {
		return data, false, err
	}
	data, err = jsontext.AppendQuote(nil, text)
	return data, false, err
}
