package delta_test

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"github.com/tidegate/tidegate/internal/delta"
	"github.com/tidegate/tidegate/internal/testkit"
)

func TestPatchHoldsLittleButWhatChanged(t *testing.T) {
	note := `"note":"` + strings.Repeat("deliver to the back door ", 40) + `"`
	for _, c := range []struct{ base, text, want string }{
		{`{"a":1,` + note + `}`, `{"a":1,` + note + `}`, `[]`},
		{`{"a":1,` + note + `,"b":250}`, `{"a":20,` + note + `,"b":251}`, `[5,-1,"20",1017,-1,"1"]`},
		{`{"a":1,` + note + `}`, `{"a":1,"new":null,` + note + `}`, `[6,",\"new\":null"]`},
		{`{"a":1,` + note + `,"b":2,"keep":"this"}`, `{"a":1,"b":2,"keep":"this"}`, `[6,-1010]`},
		{`{"city":"Zürich",` + note + `}`, `{"city":"Zärich",` + note + `}`, `[10,-2,"ä"]`},
		{`{"mark":"é",` + note + `}`, `{"mark":"ũ",` + note + `}`, `[9,-2,"ũ"]`}, // their last bytes are equal
	} {
		if patch, shorter := delta.Append(nil, []byte(c.base), []byte(c.text)); string(patch) != c.want || !shorter {
			t.Errorf("%.40s to %.40s: got %.80s, %v; want %s", c.base, c.text, patch, shorter, c.want)
		}
	}
	if patch, shorter := delta.Append(nil, []byte(`{"a":1}`), []byte(`["b",2]`)); shorter {
		t.Errorf("%s counts as shorter than its text", patch)
	}
}

func TestPatchGivesTheExactText(t *testing.T) {
	pieces := []string{`{`, `}`, `[`, `,`, `"`, `\"`, ` `, `"status":`, `12345678901234567890`, `null`, `é`, `ũ`, `😀`, `😁`, "\ufeff", "\u2028", `,"one":1,"two":2`}
	for _, seed := range testkit.Seeds(3) {
		random, patched := rand.New(rand.NewPCG(seed, 0)), 0
		some := func(most int) (list []string) {
			for range random.IntN(most) {
				list = append(list, pieces[random.IntN(len(pieces))])
			}
			return list
		}
		for range 2000 {
			parts := some(200)
			base := strings.Join(parts, "")
			for range random.IntN(6) {
				at := random.IntN(len(parts) + 1)
				parts = slices.Replace(parts, at, min(len(parts), at+random.IntN(4)), some(4)...)
			}
			text := strings.Join(parts, "")
			patch, shorter := delta.Append(nil, []byte(base), []byte(text))
			if !shorter {
				continue
			}
			patched++
			if got := testkit.ApplyPatch([]byte(base), patch); string(got) != text {
				t.Fatalf("SEED=%d: %s on %q gives %q, want %q", seed, patch, base, got, text)
			}
		}
		if patched < 1800 {
			t.Errorf("SEED=%d: only %d of 2000 texts had a patch", seed, patched)
		}
	}
}

func BenchmarkAppend(b *testing.B) {
	numbers := func(n int, seed uint64) (text []byte) {
		for random := rand.New(rand.NewPCG(seed, 0)); len(text) < n; {
			text = fmt.Appendf(text, "%d,", random.IntN(1000))
		}
		return text
	}
	for _, size := range []int{1000, 50_000, 500_000} {
		base, other := numbers(size, 1), numbers(size, 2)
		near := slices.Clone(base)
		near[size/3], near[2*size/3] = 'x', 'x'
		for name, text := range map[string][]byte{"two changes": near, "all changed": other} {
			b.Run(fmt.Sprint(name, " ", size), func(b *testing.B) {
				for b.Loop() {
					delta.Append(nil, base, text)
				}
			})
		}
	}
}
