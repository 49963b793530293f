package innocent

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"net/url"
	"strings"
	"time"

	"github.com/tidegate/tidegate/bench/internal/client"
)

const (
	notes       = 20
	notePattern = "/t/innocent/notes/*"
)

var document = fmt.Appendf(nil, `{"subject":"/t/innocent/document","data":"%s"}`, strings.Repeat("x", 32<<10))

// A visitor returns again and again with a cursor from before some notes were published.
type visitor struct {
	user           *client.User
	cursor         string
	refusals, gaps *client.Outcomes
	book           book
}

func newVisitor(ctx context.Context, user *client.User, refusals, gaps *client.Outcomes) (*visitor, error) {
	page, err := user.Get(ctx, "/v1/snapshot"+notePattern)
	if err != nil {
		return nil, err
	}
	var batch []byte
	for i := range notes {
		batch = fmt.Appendf(batch, `{"subject":"/t/innocent/notes/%d","data":"a note"}`+"\n", i%4)
	}
	return &visitor{user: user, cursor: client.Frame(page).Text("cursor"), refusals: refusals, gaps: gaps}, user.Publish(ctx, batch)
}

// visit replays the notes on a new socket, reads them over HTTP, and publishes a larger message.
func (v *visitor) visit(ctx context.Context, due time.Time) {
	n := v.book.begin(due)
	for _, step := range []struct {
		name string
		do   func(context.Context) error
	}{{"new socket", v.replay}, {"history", v.read}, {"32 KiB publish", v.upload}} {
		if err := step.do(ctx); ctx.Err() != nil {
			return
		} else if err != nil {
			v.book.refuse(n)
			v.refusals.Add(step.name+": "+client.Cause(err), 1)
		}
	}
	v.book.finish(n, time.Now())
}

func (v *visitor) replay(ctx context.Context) error {
	s, err := v.user.Connect(ctx, 0)
	if err != nil {
		return err
	}
	defer s.Close()
	if err := s.Sendf(`{"op":"subscribe","id":1,"subject":"%s","cursor":"%s"}`, notePattern, v.cursor); err != nil {
		return err
	}
	for recovered := 0; ; {
		frame, err := s.Read()
		if err != nil {
			return err
		}
		switch frame.Op() {
		case "error":
			return frame.Refusal()
		case "resync":
			v.gaps.Add("resync", 1)
			return nil
		case "message":
			if frame.Text("type") == "recovered" {
				recovered++
			}
		case "synced":
			v.count(recovered)
			return nil
		}
	}
}

func (v *visitor) read(ctx context.Context) error {
	page, err := v.user.Get(ctx, "/v1/history"+notePattern+"?cursor="+url.QueryEscape(v.cursor))
	if refusal, _ := errors.AsType[client.Refusal](err); refusal.Code == "history_trimmed" {
		v.gaps.Add(refusal.Code, 1)
		return nil
	}
	if err == nil {
		v.count(bytes.Count(page, []byte(`"a note"`)))
	}
	return err
}

func (v *visitor) upload(ctx context.Context) error {
	return v.user.Publish(ctx, document)
}

func (v *visitor) count(got int) {
	if got != notes {
		v.gaps.Add("replay with a gap that was not told", 1)
	}
}
