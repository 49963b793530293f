package socket

import (
	"bytes"
	"compress/flate"
	"fmt"
	"io"
	"net/netip"
	"runtime"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/tidegate/tidegate/internal/push"
	"github.com/tidegate/tidegate/internal/subject"
	"github.com/tidegate/tidegate/internal/testkit"
	"github.com/tidegate/tidegate/server/session"
	"github.com/tidegate/tidegate/server/wsframe"
)

const compressRequest = `{"op":"subscribe","id":1,"subject":"/**","compress":true}`

func (s *site) publish(p *peer, data string) {
	s.t.Helper()
	p.send(text(publishRequest(1, data)))
	p.expect("published")
}

// nextMessage returns the frames in a message, and its size on the wire if it was compressed.
func (p *peer) nextMessage() (frames []string, packedBytes int) {
	p.t.Helper()
	op, payload := p.next()
	if op == wsframe.Text {
		return []string{string(payload)}, 0
	}
	text, err := io.ReadAll(flate.NewReader(strings.NewReader(string(payload) + streamEnd)))
	if op != wsframe.Compressed|wsframe.Text || err != nil || len(payload) >= len(text) {
		p.t.Fatalf("got opcode %#x with %d bytes that inflate to %d: %v", op, len(payload), len(text), err)
	}
	return strings.Split(string(text), "\n"), len(payload)
}

// readThrough returns the frames up to the message that has the given text in it, and the bytes of those that were compressed.
func (p *peer) readThrough(last string) (all []string, packedBytes int) {
	p.t.Helper()
	for len(all) == 0 || !strings.Contains(all[len(all)-1], last) {
		frames, size := p.nextMessage()
		if before := len(strings.Join(frames[:len(frames)-1], "")); before > 64<<10 {
			p.t.Fatalf("one message has %d bytes before its last frame", before)
		}
		all, packedBytes = append(all, frames...), packedBytes+size
	}
	return all, packedBytes
}

// fill publishes rows of about 1 KB.
func (s *site) fill(rows int) {
	batch := make([]string, rows)
	for i := range batch {
		batch[i] = fmt.Sprintf(`{"subject":"/rows/%d","data":["%s","%s"]}`, i, noise(100), strings.Repeat("the same in each row ", 40))
	}
	s.dial(text(`{"op":"publish","ref":1,"messages":[` + strings.Join(batch, ",") + `]}`)...).expect("published")
}

func TestCompressedSubscriptionGetsTheSameFramesInFewerBytes(t *testing.T) {
	withDeflate(t, func(t *testing.T, s *site) {
		s.fill(500)
		plain, packed := s.dial(text(`{"op":"subscribe","id":1,"subject":"/**"}`)...), s.dial(text(compressRequest)...)
		compare := func(last string) {
			t.Helper()
			want, unasked := plain.readThrough(last)
			got, size := packed.readThrough(last)
			text := strings.Join(want, "\n")
			if strings.Join(got, "\n") != text || size == 0 || size > len(text)/5 || unasked > 0 {
				t.Fatalf("got %d frames in %d compressed bytes, want %d of %d bytes; %d were compressed unasked", len(got), size, len(want), len(text), unasked)
			}
		}
		compare(`"synced"`)
		s.fill(500)
		compare(`"/rows/499"`)
		s.publish(s.dial(), strings.Repeat("one long message ", 10_000))
		compare("one long message")
	})
}

func TestCompressChangesNothingWithoutTheExtension(t *testing.T) {
	s := startSite(t, false)
	s.fill(3)
	p := s.dial(text(compressRequest)...)
	for _, op := range []string{"subscribed", "message", "message", "message", "synced"} {
		p.expect(op)
	}
}

// holdScans takes all the turns for long work of the clients' payer, until resume is called.
func (s *site) holdScans() (resume func()) {
	var taken, ended sync.WaitGroup
	payer, over := s.all()[0].Payer(), make(chan struct{})
	for range max(1, runtime.GOMAXPROCS(0)-1) {
		taken.Add(1)
		ended.Go(func() {
			_ = s.host.Gateway.Usage.Scan(s.t.Context(), payer, func() error {
				taken.Done()
				<-over
				return nil
			})
		})
	}
	taken.Wait()
	return func() {
		close(over)
		ended.Wait()
	}
}

func TestLongTurnWaitsForItsPayerAndKeepsItsPlace(t *testing.T) {
	s := startSite(t, false)
	p, publisher := s.dialWith(deflateOffer, text(compressRequest)...), s.dial()
	p.readThrough(`"synced"`)
	plain := s.subscriber()

	resume := s.holdScans()
	s.publish(publisher, strings.Repeat("long ", 10_000))
	plain.expect("message")
	testkit.Eventually(t, "the turn is put off", func() bool { writes, _ := s.host.Limits.Outbound.Waiting(); return writes == 1 })
	p.send(text(`{"op":"unsubscribe","id":1}`))
	p.send(masked(wsframe.Final|wsframe.Close, ""))
	resume()

	if frames, size := p.nextMessage(); size == 0 || !strings.Contains(frames[0], "long") {
		t.Fatalf("got %.80q first", frames)
	}
	p.expect("unsubscribed")
	p.expectControl(wsframe.Close, "")
	s.awaitConns(2)
	if writes, _ := s.host.Limits.Outbound.Waiting(); writes > 0 {
		t.Error("the turn still holds room")
	}
}

func TestClientsThatAreOwedTheSameShareOneDeflate(t *testing.T) {
	s := startSite(t, false)
	s.fill(50)
	want, _ := s.dialWith(deflateOffer, text(compressRequest)...).readThrough(`"synced"`)

	defer s.holdScans()() // so nothing more can be deflated
	if got, size := s.dialWith(deflateOffer, text(compressRequest)...).readThrough(`"synced"`); size == 0 || len(got) != len(want) {
		t.Errorf("got %d frames in %d compressed bytes, want %d", len(got), size, len(want))
	}
}

// A byHand is a session whose test does the gathering.
type byHand struct{ session.Session }

func (*byHand) Wake()                  {}
func (*byHand) SetTimer(time.Duration) {}
func (*byHand) Alive(time.Time) bool   { return true }
func (*byHand) Cut()                   {}

// subscribeByHand returns a session with so many compressed subscriptions, each of which is owed a message with the data.
func (s *site) subscribeByHand(subscriptions int64, data string) *byHand {
	h := new(byHand)
	h.Init(s.host, deflateCodec, h, testkit.Must(s.host.Verifier.Verify("")), netip.Addr{})
	s.t.Cleanup(h.Finish)
	for id := range subscriptions {
		if err := h.Channels.Subscribe(s.t.Context(), id, push.Subscribe{Patterns: subject.Set{"/a"}, Compress: true}); err != nil {
			s.t.Fatal(err)
		}
	}
	h.Gather(new(push.Buffer), true)
	watcher := s.subscriber()
	s.publish(s.dial(), data)
	watcher.expect("message")
	return h
}

func TestOneWriteCompressesNoMoreThanItWouldHaveCarried(t *testing.T) {
	var out push.Buffer
	startSite(t, false).subscribeByHand(20, strings.Repeat("x", 10<<10)).Gather(&out, false)
	if out.Messages != 6 || len(out.Bytes) > 6<<10 {
		t.Errorf("a write has %d messages of 10 KiB in %d bytes", out.Messages, len(out.Bytes))
	}
}

func TestLongTurnThatIsNeverWrittenGivesItsRoomBack(t *testing.T) {
	s := startSite(t, false)
	h := s.subscribeByHand(1, noise(20_000))
	if status := h.Gather(new(push.Buffer), false); status != push.NeedsFetch {
		t.Fatalf("the status is %v", status)
	}
	h.Flushed()
	testkit.Eventually(t, "no room is held", func() bool { writes, _ := s.host.Limits.Outbound.Waiting(); return writes == 0 })
}

func TestFramesThatWouldNotShrinkStayAsTheyAre(t *testing.T) {
	payload := make([]byte, 256)
	for i := range payload {
		payload[i] = byte(i)
	}
	frames, p := textFrames{}.AppendFrame(nil, payload, nil, nil), new(packer)
	packed := p.Pack(nil, frames)
	if again, ok := p.PackCheaply(nil, frames); !bytes.Equal(packed, frames) || !ok || !bytes.Equal(again, frames) {
		t.Errorf("got %q, and then %q", packed, again)
	}
}

func TestPackCacheKeepsTheRecentWithinItsBound(t *testing.T) {
	var c packCache
	frames := func(i int) []byte { return bytes.Repeat([]byte{byte(i)}, generationBytes/8) }
	for i := range 40 {
		c.put(frames(i), []byte{byte(i)})
		for age, want := range map[int]bool{0: true, 7: i >= 7, 16: false} {
			if got, ok := c.get(nil, frames(i-age)); ok != want || ok && got[0] != byte(i-age) {
				t.Fatalf("after %d, the entry of age %d gives %v, %v", i, age, got, ok)
			}
		}
	}
	c.put(make([]byte, generationBytes), []byte{1})
	if held := cap(c.newer.bytes) + cap(c.older.bytes); held > 2*generationBytes {
		t.Errorf("it holds %d bytes", held)
	}

	c.newer.bytes[0]++ // as if other frames had the same hash
	if _, ok := c.get(nil, frames(35)); ok {
		t.Error("frames were found by their hash alone")
	}
}
