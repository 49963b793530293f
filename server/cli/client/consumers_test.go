package client

import (
	"net/url"
	"testing"
)

func TestConsumersNameIsOneSegmentOfItsRoute(t *testing.T) {
	e := Endpoint{URL: &url.URL{Scheme: "http", Host: "host", Path: "/base/"}}
	const want = "http://host/base/v1/consumers/mqtt%2F%2Fvan%2F7%20%2500/pending"
	if got := e.route(consumerPath("mqtt//van/7 %00")+"/pending", nil); got != want {
		t.Errorf("got %s, want %s", got, want)
	}
}
