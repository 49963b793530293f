package testkit

import (
	"bytes"
	"io"
	"net/http"
	"net/url"
	"testing"
)

// An API is a server as one caller reaches it.
type API struct {
	T     testing.TB
	URL   string // such as http://127.0.0.1:8080
	Token string

	Rejoins bool // the server may leave its cluster at any moment, so a read that must succeed waits until it is back
}

// An Answer is an HTTP response.
type Answer struct {
	Frame
	Status int
	Header http.Header
}

// HTTP is the client that an [API] uses.
var HTTP = &http.Client{Timeout: Patience, Transport: &http.Transport{MaxIdleConnsPerHost: 16}}

// As returns the same server for another token.
func (a API) As(token string) API {
	a.Token = token
	return a
}

// Try makes a request. A body is a string, bytes or anything to marshal; headers are names and values in turn.
func (a API) Try(method, path string, body any, headers ...string) (Answer, error) {
	request, err := http.NewRequest(method, a.URL+path, bytes.NewReader(encode(body)))
	if err != nil {
		return Answer{}, err
	}
	if a.Token != "" {
		request.Header.Set("Authorization", "Bearer "+a.Token)
	}
	for i := 0; i < len(headers); i += 2 {
		request.Header.Set(headers[i], headers[i+1])
	}
	response, err := HTTP.Do(request)
	if err != nil {
		return Answer{}, err
	}
	defer response.Body.Close()
	text, err := io.ReadAll(response.Body)
	frame, _ := ParseFrame(text) // not every answer is JSON
	return Answer{Frame: frame, Status: response.StatusCode, Header: response.Header}, err
}

// Do is Try for a request that must get an answer, of any status.
func (a API) Do(method, path string, body any, headers ...string) Answer {
	a.T.Helper()
	answer, err := a.Try(method, path, body, headers...)
	if err != nil {
		a.T.Fatalf("%s %s: %v", method, path, err)
	}
	return answer
}

// OK is Try for a request that must succeed.
func (a API) OK(method, path string, body any, headers ...string) Frame {
	a.T.Helper()
	return a.succeeded(method, path, a.Do(method, path, body, headers...))
}

func (a API) succeeded(method, path string, answer Answer) Frame {
	a.T.Helper()
	if answer.Status != http.StatusOK {
		a.T.Fatalf("%s %s: status %d: %s", method, path, answer.Status, answer.Frame)
	}
	return answer.Frame
}

func (a API) read(path string) (answer Answer) {
	a.T.Helper()
	Eventually(a.T, a.URL+" is in its cluster", func() bool {
		answer = a.Do(http.MethodGet, path, nil)
		return !a.Rejoins || answer.Status != http.StatusServiceUnavailable
	})
	return answer
}

// Get makes a GET request that must succeed.
func (a API) Get(path string) Frame {
	a.T.Helper()
	return a.succeeded(http.MethodGet, path, a.read(path))
}

// Publish publishes a guaranteed message, or whatever the subject's rule makes it, and returns its seq.
func (a API) Publish(subject string, data any) uint64 {
	a.T.Helper()
	return a.Batch(JSON{"subject": subject, "data": data})[0].Seq
}

// Batch publishes message objects and returns their results.
func (a API) Batch(messages ...JSON) []Frame {
	a.T.Helper()
	return a.OK(http.MethodPost, "/v1/publish", messages).Results
}

// Delete removes a snapshot and returns the seq of the deletion.
func (a API) Delete(subject string) uint64 {
	a.T.Helper()
	return a.OK(http.MethodDelete, "/v1/snapshot/"+url.PathEscape(subject), nil).Seq
}

// Snapshots returns all pages of the snapshots of a pattern.
func (a API) Snapshots(pattern string) (all []Frame) {
	a.T.Helper()
	for page := ""; ; {
		answer := a.Get("/v1/snapshot/" + url.PathEscape(pattern) + "?page=" + page)
		all = append(all, answer.Messages...)
		page = answer.NextPage
		if page == "" {
			return all
		}
	}
}

// History returns all pages of the history of a pattern, and starts over if retention overtakes it.
func (a API) History(pattern string) (all []Frame) {
	a.T.Helper()
	for cursor := ""; ; {
		answer := a.read("/v1/history/" + url.PathEscape(pattern) + "?cursor=" + cursor)
		switch {
		case answer.Status == http.StatusGone && cursor != "":
			all, cursor = nil, ""
		case answer.Status != http.StatusOK:
			a.T.Fatalf("history of %s: status %d: %s", pattern, answer.Status, answer.Frame)
		case !answer.More:
			return append(all, answer.Messages...)
		default:
			all, cursor = append(all, answer.Messages...), answer.Cursor
		}
	}
}
