package config

import (
	"math"
	"testing"
	"time"

	"pgregory.net/rapid"

	"github.com/tidegate/tidegate/internal/duration"
)

func TestSizesTakeBinaryAndDecimalUnits(t *testing.T) {
	const refused = 0
	for text, want := range map[string]Bytes{
		"4096": 4096, "512KiB": 512 << 10, "10GB": 10e9, "1.5 MiB": 3 << 19, "2kb": 2000,
		"": refused, "0": refused, "-1": refused, "1,5GB": refused, "GiB": refused, "1e3": refused, "8EiB": refused,
	} {
		if got, err := ParseBytes(text); got != want || (err != nil) != (want == refused) {
			t.Errorf("%q = %v, %v; want %v", text, got, err, want)
		}
	}
}

func TestPrintedValuesReadBackExactly(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		unit := rapid.SampledFrom([]int64{1, 1 << 10, 1 << 30, 1e6, 1e9, int64(time.Minute), int64(time.Hour), int64(24 * time.Hour)}).Draw(t, "unit")
		n := unit * rapid.Int64Range(1, math.MaxInt64/unit).Draw(t, "count")
		if got, err := ParseBytes(format(Bytes(n))); int64(got) != n {
			t.Fatalf("the size %d came back as %d, %v", n, got, err)
		}
		if got, err := duration.Parse(format(time.Duration(n))); int64(got) != n {
			t.Fatalf("the duration %d came back as %d, %v", n, got, err)
		}
	})
}
