package client

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"testing"
	"time"

	"github.com/tidegate/tidegate/internal/wire"
)

func answerWith(status int, body string) http.HandlerFunc {
	return func(w http.ResponseWriter, _ *http.Request) {
		w.Header().Set(wire.BackupBytesHeader, "0")
		w.WriteHeader(status)
		_, _ = io.WriteString(w, body)
	}
}

func TestEveryRequestIsRepeatedAfterTheWaitThatTheServerNames(t *testing.T) {
	const named = 200 * time.Millisecond // more than the client's own first pause
	requests := map[string]func(context.Context, *Client) error{
		"history":     func(ctx context.Context, c *Client) error { return second(Listing{Pattern: "/a"}.Show(ctx, c, nil)) },
		"report":      func(ctx context.Context, c *Client) error { return second(c.Report(ctx, 1, "", 0)) },
		"delete":      func(ctx context.Context, c *Client) error { return c.Consumers().Delete(ctx, "a") },
		"nodes":       func(ctx context.Context, c *Client) error { return second(c.Admin().Nodes(ctx)) },
		"callers":     func(ctx context.Context, c *Client) error { return second(c.Admin().Callers(ctx, 1)) },
		"remove node": func(ctx context.Context, c *Client) error { return c.Admin().RemoveNode(ctx, "a", false) },
		"retention":   func(ctx context.Context, c *Client) error { return c.Admin().ResumeRetention(ctx) },
		"publish": func(ctx context.Context, c *Client) error {
			return second(c.Publisher().Publish(ctx, drafts(t, `{"subject":"/a","data":1}`)))
		},
		"backup": func(ctx context.Context, c *Client) error {
			backup, _, err := c.Admin().Backup(ctx)
			if err != nil {
				return err
			}
			return backup.Close()
		},
	}
	for code, status := range map[string]int{"rate_limited": http.StatusTooManyRequests, "overloaded": http.StatusServiceUnavailable} {
		refuse := answerWith(status, fmt.Sprintf(`{"error":{"code":%q,"message":"wait","retry_after_ms":%d}}`, code, named.Milliseconds()))
		for name, request := range requests {
			t.Run(code+" "+name, func(t *testing.T) {
				t.Parallel()
				began := time.Now()
				err := request(t.Context(), clientOf(t, refuse, answerWith(http.StatusOK, `{"results":[{}]}`)))
				if took := time.Since(began); err != nil || took < named {
					t.Errorf("got error %v after %v", err, took)
				}
			})
		}
	}
}

func second[T any](_ T, err error) error { return err }

func TestWaitIsTheServersOrElseTheUsualOne(t *testing.T) {
	for field, want := range map[string]time.Duration{``: time.Second, `,"retry_after_ms":20`: 20 * time.Millisecond, `,"retry_after_ms":9000`: 9 * time.Second} {
		fields := `"code":"overloaded","message":"wait"` + field
		socket, err := clientOf(t, play(t, `< {"op":"connect"}`+"\n"+`> {"op":"error","retry":true,`+fields+`}`)).dial(t.Context())
		if err != nil {
			t.Fatal(err)
		}
		_, fromFrame := socket.read(t.Context())
		socket.close()
		fromBody := answerError(new(url.URL), &http.Response{StatusCode: http.StatusServiceUnavailable}, []byte(`{"error":{`+fields+`}}`))
		for _, err := range []error{fromFrame, fromBody} {
			if outage, ok := errors.AsType[*OutageError](err); !ok || outage.wait != want {
				t.Errorf("%s: got %#v, want a wait of %v", fields, err, want)
			}
		}
	}
}

func TestAdminRequestDoesNotWaitForAServerThatIsAway(t *testing.T) {
	c := clientOf(t, answerWith(http.StatusServiceUnavailable, `{"error":{"code":"unavailable","message":"stopping"}}`))
	if _, err := c.Admin().Nodes(t.Context()); err == nil {
		t.Error("got no error")
	}
}

func TestAwaitingAReportPausesWhenOnlyItsWaitIsRefused(t *testing.T) {
	c := clientOf(t,
		answerWith(http.StatusOK, `{"counts":{"pending":1}}`),
		answerWith(http.StatusTooManyRequests, `{"error":{"code":"rate_limited","message":"wait","retry_after_ms":50}}`),
		answerWith(http.StatusOK, `{"counts":{"pending":0}}`))
	began := time.Now()
	if err := c.AwaitReport(t.Context(), 1, 0, nil); err != nil || time.Since(began) < 50*time.Millisecond {
		t.Errorf("got error %v after %v", err, time.Since(began))
	}
}
