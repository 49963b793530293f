package client

import (
	"bytes"
	"io"
	"net/http"
	"strconv"
	"strings"
)

// A Frame is the JSON of a frame or an answer. Its fields are found by name, since decoding would take
// the server's CPU. That is sound while no data has a field of the same name.
type Frame []byte

// Op returns the kind of frame.
func (f Frame) Op() string { return f.Text("op") }

// Text returns the first field of that name, up to its first quote, or "" if there is none.
func (f Frame) Text(name string) string {
	_, rest, _ := bytes.Cut(f, []byte(`"`+name+`":"`))
	text, _, _ := bytes.Cut(rest, []byte(`"`))
	return string(text)
}

// Number returns the first field of that name, or 0 if there is none.
func (f Frame) Number(name string) int {
	_, rest, _ := bytes.Cut(f, []byte(`"`+name+`":`))
	n, _ := strconv.Atoi(string(rest[:max(0, bytes.IndexAny(rest, ",}"))]))
	return n
}

// A Refusal is an error that the server sent.
type Refusal struct {
	Code  string
	Limit string // the setting that its message names, if it names one
}

func (r Refusal) Error() string {
	if r.Limit == "" {
		return r.Code
	}
	return r.Code + " (" + r.Limit + ")"
}

// Refusal returns the error that the frame holds.
func (f Frame) Refusal() Refusal {
	r := Refusal{Code: f.Text("code")}
	if at := bytes.Index(f, []byte("limits.")); at >= 0 {
		limit := f[at:]
		if end := bytes.IndexAny(limit, ` ),;:"`); end > 0 {
			r.Limit = strings.TrimSuffix(string(limit[:end]), ".")
		}
	}
	return r
}

// RefusalOf reads the error in an answer.
func RefusalOf(resp *http.Response) Refusal {
	body, _ := io.ReadAll(io.LimitReader(resp.Body, 1024)) // The status alone will do.
	r := Frame(body).Refusal()
	if r.Code == "" {
		r.Code = resp.Status
	}
	return r
}
