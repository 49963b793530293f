package cli

import (
	"bytes"
	"encoding/base64"
	"encoding/json"
	"errors"
	"fmt"
	"mime"
	"strings"

	"github.com/tidegate/tidegate/internal/charset"
	"github.com/tidegate/tidegate/server/cli/client"
)

// A format reads pub's input as the server reads a body of the same Content-Type.
type format struct {
	kind    formatKind
	charset string
}

type formatKind int

const (
	jsonOrText formatKind = iota
	jsonOnly
	textOnly
	binary
)

func parseFormat(contentType string) (format, error) {
	if contentType == "" {
		return format{}, nil
	}
	media, params, err := mime.ParseMediaType(contentType)
	f := format{kind: binary, charset: params["charset"]}
	switch {
	case err != nil || !strings.Contains(media, "/"):
		return f, fmt.Errorf("%q is not a content type; give one such as application/json, text/plain or application/octet-stream", contentType)
	case media == "application/json" || strings.HasSuffix(media, "+json"):
		f.kind = jsonOnly
	case media == "application/x-www-form-urlencoded":
		f.kind = jsonOrText
	case strings.HasPrefix(media, "text/"):
		f.kind = textOnly
	}
	return f, nil
}

// decode returns text as UTF-8, and bytes as they are.
func (f format) decode(input []byte) ([]byte, error) {
	if f.kind == binary {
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
	if f.kind == binary {
		return client.Object{client.Text("data_base64", base64.StdEncoding.EncodeToString(input))}, nil
	}
	if f.kind != textOnly {
		err := checkJSON(input)
		if err == nil {
			return client.Object{{Name: "data", Value: input}}, nil
		}
		if f.kind == jsonOnly || bytes.IndexAny(bytes.TrimSpace(input), "{[") == 0 {
			return nil, fmt.Errorf("%w; repair it, or publish text with --content-type text/plain", err)
		}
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
