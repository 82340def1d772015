package report

import (
	"cmp"
	_ "embed"
	"html/template"
	"io"
	"net/url"
	"strings"
)

var (
	//go:embed report.html
	pageSource string
	//go:embed report.css
	pageStyle string
)

// WriteHTML writes one page that needs nothing else, and whose size does not depend on the book's.
func (r *Report) WriteHTML(w io.Writer) error {
	page, err := template.New("report").Funcs(template.FuncMap{
		"link":   r.dashboardLink,
		"words":  strings.Fields,
		"quoted": func(s string) []string { return strings.Split(s, "`") },
		"odd":    func(i int) bool { return i%2 == 1 },
		"isMRR":  func(s Section) bool { return s.Title == mrrSection },
		"next":   func(i int) int { return i + 1 },
	}).Parse(pageSource)
	if err != nil {
		return err
	}
	sections, err := r.Sections(Room{Rows: shownRows, Width: 152})
	if err != nil {
		return err
	}
	daily, dailyErr := r.dailyCharts()
	outcomes, outcomesErr := r.outcomeChart()
	transfers, transfersErr := r.transferTotals()
	figures, figuresErr := r.keyFigures(Room{Width: 152})
	notes, err := r.Notes()
	if err := cmp.Or(dailyErr, outcomesErr, transfersErr, figuresErr, err); err != nil {
		return err
	}
	return page.Execute(w, struct {
		*Report
		Style     template.CSS
		Remarks   []string
		Parts     []Section
		Daily     []dailyChart
		Outcomes  []bar
		Transfers []transferTotal
		Figures   Grid
		Recurring []mrrChart
	}{r, template.CSS(pageStyle), notes, sections, daily, outcomes, transfers, figures, r.mrrCharts()})
}

// dashboardPages are where Stripe's dashboard shows an object, by the prefix of its ID.
var dashboardPages = map[string]string{"ch": "payments", "py": "payments", "pi": "payments", "po": "payouts"}

// dashboardLink is the address of an object in Stripe's dashboard, or empty if id names nothing that has a page there.
func (r *Report) dashboardLink(id string) string {
	prefix, _, _ := strings.Cut(id, "_")
	if dashboardPages[prefix] == "" {
		return ""
	}
	base := "https://dashboard.stripe.com/" + url.PathEscape(r.Account)
	if r.Mode != "live" {
		base += "/test"
	}
	return base + "/" + dashboardPages[prefix] + "/" + url.PathEscape(id)
}
