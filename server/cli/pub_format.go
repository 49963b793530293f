package cli

import (
	"encoding/base64"
	"encoding/json"
	"errors"
	"fmt"
	"mime"
	"strings"

	"github.com/tidegate/tidegate/internal/charset"
	"github.com/tidegate/tidegate/internal/media"
	"github.com/tidegate/tidegate/server/cli/client"
)

// A format reads pub's input as the server reads a body of the same Content-Type.
type format struct {
	kind    media.Kind
	charset string
}

func parseFormat(contentType string) (format, error) {
	if contentType == "" {
		return format{}, nil
	}
	mediaType, params, err := mime.ParseMediaType(contentType)
	if err != nil || !strings.Contains(mediaType, "/") {
		return format{}, fmt.Errorf("%q is not a content type; give one such as application/json, text/plain or application/octet-stream", contentType)
	}
	return format{kind: media.KindOf(mediaType), charset: params["charset"]}, nil
}

// decode returns text as UTF-8, and bytes as they are.
func (f format) decode(input []byte) ([]byte, error) {
	if f.kind == media.Bytes {
		return input, nil
	}
	text, err := charset.Decode(input, f.charset)
	if err != nil {
		return nil, fmt.Errorf("%w, or publish bytes with --content-type application/octet-stream", err)
	}
	return text, nil
}

// data returns a message object that holds decoded input, and nothing else yet.
func (f format) data(input []byte) (client.Object, error) {
	if len(input) == 0 {
		return nil, errors.New(`the data is empty; give some, such as null or '""'`)
	}
	if f.kind == media.Bytes {
		return client.Object{client.Text("data_base64", base64.StdEncoding.EncodeToString(input))}, nil
	}
	data, err := f.kind.AsJSON(input, func(text []byte) ([]byte, error) { return text, checkJSON(text) })
	if err != nil {
		return nil, fmt.Errorf("%w; repair it, or publish text with --content-type text/plain", err)
	}
	if data != nil {
		return client.Object{{Name: "data", Value: data}}, nil
	}
	return client.Object{client.Text("data", string(input))}, nil
}

func wholeMessage(line []byte) (client.Object, error) {
	err := checkJSON(line)
	if err == nil {
		var draft client.Object
		if draft, err = client.ParseObject(line); err == nil {
			return draft, nil
		}
	}
	return nil, fmt.Errorf(`%w; with no SUBJECT, each line must be a message such as {"subject":"/a","data":1}`, err)
}

func checkJSON(text []byte) error {
	err := json.Unmarshal(text, new(json.RawMessage))
	if fault, ok := errors.AsType[*json.SyntaxError](err); ok {
		return fmt.Errorf("the JSON is broken at byte %d: %w", fault.Offset, err)
	}
	return err
}
