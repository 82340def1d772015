package billing

import (
	"fmt"
	"time"

	"biller/internal/calendar"
)

// UsageVoided tells that an operator has voided a usage event. Its detail names the event.
const UsageVoided EventType = "subscription.usage_voided"

// VoidUsage takes wrong usage events out of their windows. Where one has been billed, the next invoice puts that
// right. Its ID stays taken, so that sending it again changes nothing.
type VoidUsage struct {
	Events []string `json:"events"`
}

var _ Edit = VoidUsage{}

// Command implements Edit.
func (VoidUsage) Command() string { return "usage void" }

func (v VoidUsage) apply(a *Account, _ string, now time.Time) ([]*Invoice, error) {
	for _, id := range v.Events {
		event := a.UsageEvents[id]
		if event == nil {
			return nil, fmt.Errorf("it has no usage event %q", id)
		}
		if event.VoidedAt.IsZero() {
			if err := a.voidUsage(event, now); err != nil {
				return nil, err
			}
		}
	}
	return nil, nil
}

func (a *Account) voidUsage(event *UsageEvent, now time.Time) error {
	for _, w := range a.Windows {
		if w.Adopted && w.Meter == event.Meter && (calendar.Span{From: w.BeginsAt, To: w.EndsAt}).Holds(event.At) {
			if err := a.endAdoption(w); err != nil {
				return err
			}
		}
	}
	event.VoidedAt = now
	a.VoidedUsage = append(a.VoidedUsage, event.ID)
	const text = "%s: %s of %s at %s"
	e := a.record(UsageVoided, now)
	e.Detail = fmt.Sprintf(text, event.ID, event.Quantity, event.Meter, event.At.UTC().Format(time.RFC3339))
	a.lift(heldFor(HoldUsage), "usage was voided", now)
	a.lift(heldFor(HoldAmount), "usage was voided", now)
	a.pass.dueAtOnce = true
	return nil
}

// endAdoption lets a window that was adopted after a restore come to less than was billed. It refuses while events
// are missing, since those would be credited too. During the halt the void may itself be one that was lost.
func (a *Account) endAdoption(w *UsageWindow) error {
	reading, _ := a.reading(w)
	switch {
	case a.pass.Halted():
	case a.hasCaughtUp(w):
		w.Adopted = false
	default:
		const text = "%s was billed %s for %s before a restore, and now has %s: " +
			"send the lost events again first, or give credit with `biller subscription adjust`"
		return fmt.Errorf(text, w.Meter, w.Quantity.Grouped(), describeDays(w.Start, w.End), reading.Quantity.Grouped())
	}
	return nil
}
