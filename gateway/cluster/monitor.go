package cluster

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"sync"
	"time"
)

// A report is what one address of cluster.nats_monitor_urls says of its NATS server.
type report struct {
	host string
	err  error // why there is nothing more

	name        string
	id          string // new at each start, and only a start can change syncsAlways
	syncsAlways bool
	maxPayload  int64
	hasStream   bool // tells a replica from its namesake in another NATS cluster
}

// askMonitors asks all addresses at once. The stream is the zero value if there is none.
func askMonitors(ctx context.Context, addresses []string, s stream) []report {
	ctx, cancel := context.WithTimeout(ctx, requestTimeout)
	defer cancel()
	reports := make([]report, len(addresses))
	var asking sync.WaitGroup
	for i, address := range addresses {
		asking.Go(func() { reports[i] = askMonitor(ctx, address, s) })
	}
	asking.Wait()
	return reports
}

func askMonitor(ctx context.Context, address string, s stream) report {
	monitor, err := url.Parse(address)
	if err != nil {
		return report{host: "an address", err: errors.New("it is not a URL")}
	}
	var varz struct {
		Name       string `json:"server_name"`
		ID         string `json:"server_id"`
		MaxPayload int64  `json:"max_payload"`
		JetStream  struct {
			Config *struct {
				SyncAlways bool `json:"sync_always"`
			}
		}
	}
	if err := getJSON(ctx, monitor.JoinPath("varz"), &varz); err != nil {
		return report{host: monitor.Host, err: err}
	}
	if varz.JetStream.Config == nil || varz.ID == "" {
		return report{host: monitor.Host, err: errors.New("it runs no JetStream")}
	}

	r := report{host: monitor.Host, name: varz.Name, id: varz.ID, syncsAlways: varz.JetStream.Config.SyncAlways, maxPayload: varz.MaxPayload}
	switch {
	case s.StreamInfo == nil:
	case s.verified()[r.name] == r.id: // saves the server from listing all its streams again
		r.hasStream = true
	default:
		r.hasStream, r.err = hasStream(ctx, monitor, r.id, s)
	}
	return r
}

// hasStream reports whether the server with the given id stores s, and not only a stream of that name.
func hasStream(ctx context.Context, monitor *url.URL, id string, s stream) (bool, error) {
	var jsz struct {
		ID       string `json:"server_id"`
		Accounts []struct {
			Streams []struct {
				Name    string
				Created time.Time
			} `json:"stream_detail"`
		} `json:"account_details"`
	}
	page := monitor.JoinPath("jsz")
	page.RawQuery = "streams=true&limit=1000000" // of accounts
	if err := getJSON(ctx, page, &jsz); err != nil {
		return false, err
	}
	if jsz.ID != id {
		return false, errors.New("it leads to more than one server")
	}
	for _, account := range jsz.Accounts {
		for _, found := range account.Streams {
			if found.Name == s.Config.Name && found.Created.Equal(s.Created) {
				return true, nil
			}
		}
	}
	return false, nil
}

// getJSON's errors leave out the URL, which may hold credentials.
func getJSON(ctx context.Context, page *url.URL, into any) error {
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, page.String(), nil)
	if err != nil {
		return errors.Unwrap(err)
	}
	response, err := http.DefaultClient.Do(request)
	if err != nil {
		return errors.Unwrap(err)
	}
	defer response.Body.Close()
	if response.StatusCode != http.StatusOK || json.NewDecoder(io.LimitReader(response.Body, 32<<20)).Decode(into) != nil {
		return fmt.Errorf("its answer (%s) is not a report of NATS", response.Status)
	}
	return nil
}
