package report

import (
	"cmp"
	"maps"
	"slices"

	"biller/internal/calendar"
	"biller/internal/collect"
	"biller/internal/money"
	"biller/ledger/books"
)

// class is where an invoice, or a period that has none, stood at the cut-off.
type class string

const (
	collected    class = "collected"
	inDunning    class = "in_dunning"
	held         class = "held"
	notAttempted class = "not_yet_attempted"

	paidByTransfer   class = "paid_by_transfer"
	credited         class = "credited"
	awaitingTransfer class = "awaiting_transfer"
)

// classes lists every class, in the order shown. Those not named above are the period's state.
var classes = []class{
	collected, paidByTransfer, credited, class(collect.PaidElsewhere), awaitingTransfer,
	class(collect.Pending), class(collect.Unknown), inDunning,
	class(collect.Unpaid), class(collect.Returned), class(collect.Waived), class(collect.Voided),
	class(collect.Carried), class(collect.Skipped), held, notAttempted,
}

// notYetDue is the band of the ageing for an invoice whose transfer could still come in time.
const notYetDue = "not yet due"

// shownWhenUsed are the classes and bands that a ledger without transfers and credit notes never has.
var shownWhenUsed = []string{string(paidByTransfer), string(credited), string(awaitingTransfer), notYetDue}

func classOf(p *books.InvoiceAtCutOff) class {
	state := p.State
	switch {
	case state == collect.Paid && p.Amount == 0 && p.Transferred > 0:
		return paidByTransfer
	case state == collect.Paid && p.Amount == 0 && p.Credited > 0:
		return credited
	case state == collect.Paid:
		return collected
	case state == collect.Dunning:
		return inDunning
	case state != collect.Open:
		return class(state)
	case p.PayBy != 0:
		return awaitingTransfer
	case p.Hold != "":
		return held
	default:
		return notAttempted
	}
}

// ages are the bands of the ageing, each with the most days that it holds.
var ages = []struct {
	name string
	days int64
}{{"0-30 days", 30}, {"31-60 days", 60}, {"61-90 days", 90}, {"over 90 days", 1 << 62}}

type sum struct {
	count  int64
	amount money.Minor
}

// sums are by currency and then by class or age.
type sums map[money.Currency]map[string]sum

func (s sums) add(c money.Currency, key string, count int64, amount money.Minor) {
	if s[c] == nil {
		s[c] = map[string]sum{}
	}
	s[c][key] = sum{s[c][key].count + count, s[c][key].amount + amount}
}

func (s sums) has(key string) bool {
	for _, byKey := range s {
		if byKey[key] != (sum{}) {
			return true
		}
	}
	return false
}

// emit gives the same keys for every currency, since a zero is an answer too.
func (s sums) emit(keys []string, emit emitter) error {
	keys = slices.DeleteFunc(slices.Clone(keys), func(key string) bool {
		return slices.Contains(shownWhenUsed, key) && !s.has(key)
	})
	for _, c := range slices.Sorted(maps.Keys(s)) {
		err := emitEach(keys, emit, func(key string) []Cell {
			return []Cell{currency(c), term(key), count(s[c][key].count), amount(c, s[c][key].amount)}
		})
		if err != nil {
			return err
		}
	}
	return nil
}

type periodTally struct {
	byClass, byAge sums
	oldest         []books.InvoiceAtCutOff // the first few of those owed
}

func (r *Report) tallyPeriods(snapshot *books.Snapshot) (*periodTally, error) {
	t := &periodTally{byClass: sums{}, byAge: sums{}}
	closed, err := snapshot.ClosedSums()
	if err != nil {
		return nil, err
	}
	for _, s := range closed {
		t.addToClasses(&books.InvoiceAtCutOff{State: s.State, Currency: s.Currency, Parts: s.Parts}, s.Count)
	}
	err = snapshot.Unsettled(func(p *books.InvoiceAtCutOff) error {
		if p.OfWindow {
			t.addToClasses(p, 1)
		}
		if !p.State.Closed() {
			t.addOwed(p, r.band(p))
		}
		return nil
	})
	t.keepOldest()
	return t, err
}

// addToClasses counts invoices once, in the class of what was left of them. Their other parts add only amounts.
func (t *periodTally) addToClasses(p *books.InvoiceAtCutOff, count int64) {
	t.byClass.add(p.Currency, string(classOf(p)), count, p.Amount)
	t.byClass.add(p.Currency, string(paidByTransfer), 0, p.Transferred)
	t.byClass.add(p.Currency, string(credited), 0, p.Credited)
}

func (t *periodTally) addOwed(p *books.InvoiceAtCutOff, band string) {
	t.byAge.add(p.Currency, band, 1, p.Amount)
	t.oldest = append(t.oldest, *p)
	if len(t.oldest) > 10*shownRows {
		t.keepOldest()
	}
}

func (t *periodTally) keepOldest() {
	slices.SortFunc(t.oldest, func(a, b books.InvoiceAtCutOff) int {
		return cmp.Or(cmp.Compare(a.FellDueOn(), b.FellDueOn()), cmp.Compare(a.SubscriptionID, b.SubscriptionID))
	})
	t.oldest = t.oldest[:min(len(t.oldest), shownRows+1)] // one more tells that there are more
}

// agedTo is the window's last day, or today if that is earlier.
func (r *Report) agedTo() calendar.Date {
	return min(r.To, calendar.DateOf(r.snapshot.Now, r.snapshot.Zone))
}

// age is the days since an invoice fell due.
func (r *Report) age(p *books.InvoiceAtCutOff) int64 {
	return int64(max(0, r.agedTo()-p.FellDueOn()))
}

func (r *Report) band(p *books.InvoiceAtCutOff) string {
	if p.PayBy > r.agedTo() {
		return notYetDue
	}
	days := r.age(p)
	band := 0
	for days > ages[band].days {
		band++
	}
	return ages[band].name
}

func (r *Report) completenessTable() Table {
	names := columns("currency", "class", "periods", "amount_minor")
	return Table{"completeness", "Completeness", names, func(emit emitter) error {
		t, err := r.periods()
		if err != nil {
			return err
		}
		var keys []string
		for _, c := range classes {
			keys = append(keys, string(c))
		}
		return t.byClass.emit(keys, emit)
	}}
}

func (r *Report) ageingTable() Table {
	return Table{"ageing", "Ageing", columns("currency", "age", "periods", "amount_minor"), func(emit emitter) error {
		t, err := r.periods()
		if err != nil {
			return err
		}
		keys := []string{notYetDue}
		for _, band := range ages {
			keys = append(keys, band.name)
		}
		return t.byAge.emit(keys, emit)
	}}
}

func (r *Report) owedTable() Table {
	names := columns("subscription_id", "customer_id", "service_start", "service_end", "class", "reason",
		"age_days", "currency", "amount_minor", "invoice_id", "invoice_kind", "due_on")
	return Table{"owed", "Owed", names, func(emit emitter) error {
		return r.snapshot.Unsettled(func(p *books.InvoiceAtCutOff) error {
			if p.State.Closed() {
				return nil
			}
			return emit(r.owedRow(*p)...)
		})
	}}
}

func (r *Report) owedRow(p books.InvoiceAtCutOff) []Cell {
	reason := cmp.Or(p.DeclineCode, string(p.Hold))
	if p.PayBy != 0 && p.PayBy < r.agedTo() {
		reason = "overdue"
	}
	return []Cell{
		text(p.SubscriptionID), text(p.Customer), date(p.Start), lastDay(p.End),
		term(classOf(&p)), term(reason), count(r.age(&p)),
		currency(p.Currency), amount(p.Currency, p.Amount), text(p.InvoiceID), term(p.Kind), date(p.FellDueOn()),
	}
}

func (r *Report) declinesTable() Table {
	names := columns("currency", "first_reason", "declines", "periods", "amount_minor",
		"recovered_periods", "recovered_minor")
	return Table{"declines", "Declines", names, func(emit emitter) error {
		all, err := r.declines()
		if err != nil {
			return err
		}
		return emitEach(all, emit, func(d books.Declines) []Cell {
			c := d.Currency
			return []Cell{
				currency(c), term(d.Code), count(d.Attempts), count(d.Invoices), amount(c, d.Amount),
				count(d.Recovered), amount(c, d.RecoveredAmount),
			}
		})
	}}
}

// lastDay is the day before end, if there is one.
func lastDay(end calendar.Date) Cell { return date(max(0, end-1)) }
