package acceptance

import (
	"regexp"
	"strings"
	"testing"
)

func TestFirstPageHasTheAccrualFigures(t *testing.T) {
	t.Parallel()
	w := booksWorld(t)
	subscribeAt119(w, "a", "amount=109.48", "interval_count=3", byTransfer) // 92.00 for 92 days, and its tax
	play(w, "2027-03-01", "at 2027-04-01")
	page := w.OK("report", "--month", "2027-03", "--format", "html").Stdout
	_, figures, _ := strings.Cut(page, "Key figures")
	figures, _, _ = strings.Cut(figures, "</table>")
	figures = regexp.MustCompile(`(<[^>]*>|\s)+`).ReplaceAllString(figures, " ")
	for _, want := range []string{
		"Revenue recognized 31.00", "Receivables at the cut-off 109.48", "Deferred revenue at the cut-off 61.00",
	} {
		if !strings.Contains(figures, want) {
			t.Errorf("the key figures lack %q: %s", want, figures)
		}
	}
	if strings.Contains(figures, "Contra revenue") {
		t.Errorf("the key figures have a line of zeros: %s", figures)
	}
}
