package processtest

import (
	"fmt"
	"net/http"
	"strconv"
	"strings"
	"sync"
	"testing"

	"github.com/tidegate/tidegate/internal/testkit"
	"github.com/tidegate/tidegate/internal/testkit/rig"
)

// persist publishes a batch until the node answers for good, whatever happens to it meanwhile.
func persist(t *testing.T, api testkit.API, key string, batch ...obj) (answer testkit.Answer) {
	eventually(t, "the node answers", func() bool {
		var err error
		answer, err = api.Try(http.MethodPost, "/v1/publish", batch, "Idempotency-Key", key)
		return err == nil && answer.Status != http.StatusServiceUnavailable
	})
	return answer
}

// Two writers count together, and each adds its number to a text in the same batch.
func TestCountsTextsSendersAndHeadersSurviveAKill(t *testing.T) {
	settings := rig.Settings{"subjects": []obj{{"match": "/**", "sender": true}}}
	t.Run("alone", func(t *testing.T) {
		n := newRig(t, nil).join(settings)
		countThroughAKill(t, n, n)
	})
	t.Run("cluster", func(t *testing.T) {
		c := newCluster(t, settings)
		x, y := c.add(), c.add()
		start(x, y)
		countThroughAKill(t, x, y)
	})
}

func countThroughAKill(t *testing.T, victim, other *node) {
	const each = 25
	line := func(number int) string { return fmt.Sprintf("%-100d", number) }
	halfway := make(chan struct{})
	var writers sync.WaitGroup
	for user, n := range map[string]*node{"ann": victim, "bob": other} {
		api := n.As(token(t, user, obj{"publish": []string{"/**"}, "subscribe": []string{"/**"}}))
		writers.Go(func() {
			for done, tries := 0, 0; done < each; tries++ {
				var current testkit.Frame
				if read, err := api.Try(http.MethodGet, "/v1/snapshot/count", nil); err == nil && len(read.Messages) > 0 {
					current = read.Messages[0]
				}
				count, _ := strconv.Atoi(string(current.Data))
				answer := persist(t, api, strconv.Itoa(tries),
					obj{"subject": "/count", "data": count + 1, "if_seq": current.Seq, "headers": obj{"by": user}},
					obj{"subject": "/text", "data": line(count + 1), "append": true})
				if answer.Status == http.StatusOK {
					done++
				} else if answer.Status != http.StatusConflict {
					t.Errorf("got %s", answer.Frame)
					done++
				}
				if answer.Status == http.StatusOK && count+1 == each {
					close(halfway)
				}
			}
		})
	}
	select {
	case <-halfway:
	case <-patiently(t).Done():
	}
	victim.Kill()
	start(victim)
	writers.Wait()

	var want strings.Builder
	for i, f := range victim.History("/count") {
		want.WriteString(line(i + 1))
		if string(f.Data) != strconv.Itoa(i+1) || f.From == "" || f.From != f.Headers["by"] {
			t.Fatalf("count %d is %s", i+1, f)
		}
	}
	for _, n := range []*node{victim, other} {
		if got := n.Snapshots("/text")[0]; want.Len() != 2*each*len(line(1)) || string(got.Data) != `"`+want.String()+`"` {
			t.Errorf("%s has the text %s", n.Name, got.Data)
		}
	}
}
