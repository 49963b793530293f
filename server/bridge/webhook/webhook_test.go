package webhook

import (
	"context"
	"errors"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
	"time"

	"github.com/tidegate/tidegate/config"
	"github.com/tidegate/tidegate/internal/consume"
	"github.com/tidegate/tidegate/internal/message"
	"github.com/tidegate/tidegate/internal/placeholder"
	"github.com/tidegate/tidegate/internal/push"
	"github.com/tidegate/tidegate/server/admit"
	"github.com/tidegate/tidegate/server/bridge"
)

func TestPlaceholderForASecretIsRefused(t *testing.T) {
	allowed := config.Webhooks{AllowedURLs: []string{"https://a.example"}}
	for _, w := range []consume.Webhook{
		{URL: "https://a.example", Secret: "whsec_${HOOK_KEY}"},
		{URL: "https://user:$HOOK_PW@a.example", Secret: NewSecret()},
		{URL: "https://a.example?token={{token}}", Secret: NewSecret()},
	} {
		if _, err := Open(allowed, "c", w); !errors.Is(err, placeholder.ErrUnexpanded) {
			t.Errorf("%+v: %v", w, err)
		}
	}
}

func TestWantOfSocketsIsNotBlamedOnTheMessage(t *testing.T) {
	endpoint := httptest.NewServer(http.NotFoundHandler())
	defer endpoint.Close()
	defer func(pool *admit.Pool) { admit.Dialled = pool }(admit.Dialled)
	admit.Dialled = admit.NewPool(2)
	taken, err := admit.Dialled.Dial(t.Context(), endpoint.Listener.Addr().String())
	if err != nil {
		t.Fatal(err)
	}
	defer taken.Close()

	s, err := Open(config.Webhooks{AllowedURLs: []string{endpoint.URL}}, "c", consume.Webhook{URL: endpoint.URL, Secret: NewSecret()})
	if err != nil {
		t.Fatal(err)
	}
	defer s.Close()
	ctx, cancel := context.WithTimeout(t.Context(), time.Second)
	defer cancel()
	err = s.Send(ctx, &push.Delivery{Encoded: push.Encode(&message.Message{Subject: "/a", Data: []byte("1")}, message.Cursor{})})
	if failure, ok := errors.AsType[*bridge.Failure](err); !ok || failure.Fault != bridge.Down || !strings.Contains(err.Error(), "open files") {
		t.Errorf("got %#v", err)
	}
}
