package report

import "testing"

func TestSummarize(t *testing.T) {
	for want, values := range map[summary][]float64{
		{7, 7, 7}:   {7},
		{2, 1, 90}:  {90, 1, 2},
		{3, -1, 50}: {4, 50, -1, 2},
	} {
		if got := summarize(values); got != want {
			t.Errorf("summarize(%v) = %v, want %v", values, got, want)
		}
	}
}

func TestNumber(t *testing.T) {
	for v, want := range map[float64]string{0: "0", 0.07326: "0.0733", 9.5: "9.50", -12.34: "-12.3", 38154.4: "38154"} {
		if got := Number(v); got != want {
			t.Errorf("Number(%v) = %s, want %s", v, got, want)
		}
	}
}
