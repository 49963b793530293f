package load

import (
	"encoding/json"
	"fmt"
	"net/http"
	"net/http/httptest"
	"testing"
)

func TestBatchesAreAsDescribedAndWhollyNew(t *testing.T) {
	batch := Batch{Size: 4, Subject: "/b", Subjects: 6, QoS: "standard", Keys: true, Bytes: 1024}
	subjects, keys := map[string]bool{}, map[string]bool{}
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		for lines := json.NewDecoder(r.Body); lines.More(); {
			var m struct {
				Subject, QoS string
				Key          string `json:"idempotency_key"`
				Data         json.RawMessage
			}
			if err := lines.Decode(&m); err != nil || m.QoS != batch.QoS || len(m.Data) != batch.Bytes {
				t.Errorf("got message %s, error %v", m, err)
				return
			}
			subjects[m.Subject], keys[m.Key] = true, true
			fmt.Fprintf(w, `{"duplicate":%t}`, len(keys) == 10)
		}
	}))
	defer server.Close()

	p, err := NewPublisher(t.Context(), At(server.Listener.Addr().String()), 3, batch)
	if err != nil {
		t.Fatal(err)
	}
	defer p.Close()
	for _, fault := range []string{"", "", "took 3 of a batch of 4"} {
		checkFault(t, p.Publish(), fault)
	}
	server.Close() // It waits for the handler.
	if p.Next() != (Stamp{3, 8}) || len(subjects) != 6 || len(keys) != 12 {
		t.Errorf("next is %v, after %d subjects and %d keys; want {3 8}, 6 and 12", p.Next(), len(subjects), len(keys))
	}
}
