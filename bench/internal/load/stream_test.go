package load

import (
	"cmp"
	"encoding/binary"
	"io"
	"net/http"
	"net/http/httptest"
	"testing"
)

func TestStreamNeedsEachRequestAnsweredAsNew(t *testing.T) {
	const requests = 20 // together, more than the server's window
	batch := Batch{Size: 2, Subject: "/b", QoS: "guaranteed", Bytes: 40 << 10}
	fresh, duplicate := appendField(nil, responseResults, nil), appendField(nil, responseResults, []byte{resultDuplicate << 3, 1})
	whole := string(fresh) + string(fresh)
	for _, c := range []struct{ last, status, fault string }{
		{whole, "0", ""},
		{whole, "14", "grpc-status"},
		{"", "0", "1 requests unanswered"},
		{string(fresh), "0", "took 1 of a batch of 2"},
		{string(fresh) + string(duplicate), "0", "took 1 of a batch of 2"},
		{"junk", "0", "no PublishResponse"},
	} {
		server := httptest.NewUnstartedServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			defer w.Header().Set(http.TrailerPrefix+"grpc-status", c.status)
			for i, prefix := 1, make([]byte, grpcPrefix); ; i++ {
				if _, err := io.ReadFull(r.Body, prefix); err != nil {
					return
				}
				_, _ = io.CopyN(io.Discard, r.Body, int64(binary.BigEndian.Uint32(prefix[1:])))
				answer := whole
				if i == requests {
					answer = c.last
				}
				if answer != "" {
					_, _ = w.Write(append([]byte{0, 0, 0, 0, byte(len(answer))}, answer...))
					_ = http.NewResponseController(w).Flush()
				}
			}
		}))
		server.Config.Protocols = new(http.Protocols)
		server.Config.Protocols.SetUnencryptedHTTP2(true)
		server.Start()
		t.Cleanup(server.Close)

		s, err := NewStream(t.Context(), server.Listener.Addr().String(), batch, 4)
		if err != nil {
			t.Fatal(err)
		}
		for range requests {
			err = cmp.Or(err, s.Publish())
		}
		checkFault(t, cmp.Or(err, s.Finish()), c.fault)
		s.Close()
	}
}
