package move

import (
	"cmp"
	"crypto/sha256"
	"encoding/hex"
	"encoding/json"
	"time"

	"biller/internal/billing"
	"biller/internal/money"
	"biller/internal/pricing"
)

// Record is what the ledger last saw of a subscription at Stripe. How far its move has come is told by its hold.
type Record struct {
	ID        string      `db:"id"`
	PeriodEnd time.Time   `db:"period_end"`
	CheckAt   time.Time   `db:"check_at"` // when a run next reads it; zero once there is nothing to wait for
	NextTotal money.Minor `db:"next_total_minor"`

	CanceledAt  time.Time `db:"canceled_at"`   // of the cancellation that is known to be biller's own
	OverwroteAt time.Time `db:"overwrote_at"`  // of one of biller's that is known to have replaced someone else's
	GivenBackAt time.Time `db:"given_back_at"` // the read that a give-back rests on, until that has been checked

	// These tell which side has changed since the two were found to agree.
	StripeDigest  string `db:"stripe_digest"`
	TermsDigest   string `db:"terms_digest"`
	DetailsDigest string `db:"details_digest"` // of the customer's, at Stripe
	Method        string `db:"payment_method"` // the subscription's own, at Stripe
}

// Booked is what the ledger has under the ID of one of Stripe's subscriptions. It is zero if it has nothing.
type Booked struct {
	Terms       pricing.Terms
	Record      Record             // zero unless it came from Stripe Billing
	Hold        billing.HoldReason // that of its move, if it has one
	HasOwnPlans bool               // lines or changes wait for it in biller
}

// Sibling is a subscription that came to biller from another system, and that biller bills or is about to.
type Sibling struct {
	pricing.Terms
	TakenOverAt time.Time `db:"taken_over_at"` // 1970 unless it came from Stripe Billing
}

// Resembles reports whether one of Stripe's may be the same subscription under another ID. One that Stripe had beside
// it before it was taken over is not.
func (other *Sibling) Resembles(s *Subscription) bool {
	terms := s.calendarTerms()
	return other.ID != s.ID && other.Customer == terms.Customer && other.Currency == terms.Currency &&
		other.Length() == terms.Length() && s.Created.Time().After(other.TakenOverAt)
}

// The digests are stored, so what goes into each is part of the ledger's format.

func digestOf(values ...any) string {
	encoded, _ := json.Marshal(values) // they are plain text and numbers
	sum := sha256.Sum256(encoded)
	return hex.EncodeToString(sum[:12])
}

// stripeDigest covers all that bears on what is billed from the next period on. It stays the same when Stripe renews
// or ends the subscription, unless that uses up a coupon.
func (c *Case) stripeDigest() string {
	s := c.Stripe
	values := []any{
		s.Customer.ID, s.Customer.TaxExempt, s.Anchor, s.TrialEnd, c.wantedEnd(), s.IsCharged(), s.DaysUntilDue,
		cmp.Or(s.featureObstacle(), &Obstacle{}).Reason,
	}
	for i, rates := range s.taxRates() {
		values = append(values, s.Items.Data[i].Price.ID, s.Items.Data[i].Quantity)
		for _, rate := range rates {
			values = append(values, rate.ID)
		}
	}
	if coupon, periods := s.Coupon(); coupon != nil {
		values = append(values, coupon.ID, coupon.AmountOff, coupon.PercentOff, periods)
	}
	return digestOf(values...)
}

// termsDigest leaves out how the customer pays and what the plan is called, which an operator may change freely, and
// the first billed day, which follows Stripe's renewals.
func termsDigest(t *pricing.Terms) string {
	return digestOf(t.Customer, t.Amount, t.Quantity, t.Interval, t.IntervalCount, t.Start, t.TrialEnd, t.Anchor,
		t.Timezone, t.Discount, t.DiscountUntil, t.CancelAt, t.Status, t.Items, t.Coupon, t.TaxIncluded, t.CollectBy,
		t.NetDays)
}

func detailsDigest(b pricing.Buyer) string {
	return digestOf(b.Name, b.Email, b.Address, b.PostalCode, b.City, b.Region, b.Country, b.TaxID, b.TaxExempt)
}

// isEdited reports whether someone has changed the terms in biller since they were taken from Stripe.
func (b *Booked) isEdited() bool {
	firstDay := Instant(b.Record.PeriodEnd.Unix()).Day()
	return termsDigest(&b.Terms) != b.Record.TermsDigest || b.Terms.NextBillingDate != firstDay
}

const (
	// recheckEvery is how long a subscription goes unread, since an edit at Stripe can bring its end forward.
	recheckEvery = 7 * 24 * time.Hour
	// lateFor is how long every run asks after a period that Stripe is late to end. After that one a day does.
	lateFor = 3 * 24 * time.Hour
)

func nextCheck(periodEnd, now time.Time) time.Time {
	switch wait := periodEnd.Sub(now); {
	case wait > recheckEvery:
		return now.Add(recheckEvery)
	case wait > -lateFor:
		return periodEnd
	default:
		return now.Add(24 * time.Hour)
	}
}
