package move

import (
	"cmp"
	"time"

	"biller/internal/billing"
	"biller/internal/pricing"
)

// Purpose is what a subscription is read for.
type Purpose int

// The purposes.
const (
	ToFollow   Purpose = iota // a run notes a renewal or an end
	ToImport                  // also takes terms that are new or have changed
	ToTakeOver                // also has Stripe stop
	ToGiveBack                // has Stripe go on
)

// Case is one subscription as Stripe and the ledger have it, on its way to a decision. The steps are:
// ResolveDoubts; Express, and then Compare, for those that need an offer; and Decide.
type Case struct {
	ID        string
	Purpose   Purpose
	Namespace string
	Stripe    *Subscription // nil if Stripe has none
	Booked
	Buyer pricing.Buyer // the customer's details in the ledger, and then as they are to be

	InBiller, AtStripe *Quote // the next invoices, if they were worked out
	Obstacle           *Obstacle

	overwritten *Cancellation // someone else's, which biller's write has replaced
	sawOwnEvent bool          // Stripe's events show that the cancellation was biller's request
	offer       *Offer
	newDetails  bool // Buyer is no longer what the ledger has
}

func (c *Case) isNew() bool { return c.Terms.ID == "" }

// isSettled reports whether the ledger has the subscription, and no longer waits for Stripe.
func (c *Case) isSettled() bool { return !c.isNew() && c.Hold == "" }

// isOver reports whether someone has ended the subscription for good.
func (c *Case) isOver() bool { return c.Stripe.HasEnded() && !c.isOurs() }

// NeedsOffer reports whether the terms are to be taken from Stripe. Those that have not changed are not compared
// again, so that a command which is repeated goes on where it stopped, except just before Stripe is told to stop.
func (c *Case) NeedsOffer() bool {
	if c.Purpose != ToImport && c.Purpose != ToTakeOver || c.Stripe == nil || c.isSettled() || c.isOver() {
		return false
	}
	hasChanged := c.stripeDigest() != c.Record.StripeDigest || !c.Record.PeriodEnd.Equal(c.Stripe.PeriodEnd.Time()) ||
		detailsDigest(c.Stripe.Customer.Details()) != c.Record.DetailsDigest
	return hasChanged || c.Purpose == ToTakeOver && c.Stripe.Renews()
}

// MergeDetails lays Stripe's details of the customer over the ledger's. At first they only fill blanks. Later they
// replace the ledger's whenever they have changed at Stripe.
func (c *Case) MergeDetails() {
	theirs := c.Stripe.Customer.Details()
	if detailsDigest(theirs) == c.Record.DetailsDigest {
		return
	}
	first, second := theirs, c.Buyer
	if c.isNew() {
		first, second = c.Buyer, theirs
		first.TaxExempt = first.TaxExempt || second.TaxExempt
	}
	for i, text := range first.Texts() {
		*text = cmp.Or(*text, *second.Texts()[i])
	}
	c.newDetails = first != c.Buyer
	c.Buyer = first
}

// Refuse leaves the subscription at Stripe. The first obstacle stands.
func (c *Case) Refuse(found *Obstacle) {
	if found != nil {
		c.offer = nil
		c.Obstacle = cmp.Or(c.Obstacle, found)
	}
}

// Express works out biller's terms, and its next invoice on them.
func (c *Case) Express(shelf *Shelf, siblings []*Sibling, rules billing.Rules, now time.Time) {
	c.Refuse(c.Stripe.standingObstacle())
	c.Refuse(c.Stripe.featureObstacle())
	for _, other := range siblings {
		if c.isNew() && other.Resembles(c.Stripe) {
			const text = "biller bills its customer alike already, as %q: pass --allow-lookalikes if they are two"
			c.Refuse(obstacle(InBiller, text, other.ID))
		}
	}
	if c.Obstacle != nil {
		return
	}
	c.offer, c.Obstacle = c.express(shelf, now)
	if c.offer == nil {
		return
	}
	c.InBiller = c.offer.quote(c.Buyer, shelf.Taxes, rules, now)
	if c.isNew() || !c.isEdited() || termsDigest(&c.offer.Terms) == termsDigest(&c.Terms) {
		return
	}
	if c.isOurs() && c.stripeDigest() == c.Record.StripeDigest {
		c.offer.Terms = c.Terms // it is biller's to edit by now
		return
	}
	c.Refuse(obstacle(Edited, "its terms were edited in biller: give it the same terms on both sides"))
}

// Outcome is where a subscription stands. Scripts depend on these names.
type Outcome string

// The outcomes.
const (
	Imported   Outcome = "imported"   // biller holds it, and Stripe goes on billing
	Ending     Outcome = "ending"     // biller holds it, and Stripe bills it until its cancellation
	TakenOver  Outcome = "taken_over" // Stripe stops at the period's end, and biller bills from then
	Moved      Outcome = "moved"      // Stripe has ended it, and biller has it
	Ended      Outcome = "ended"      // it was canceled at Stripe, and nobody bills it
	Stays      Outcome = "stays"      // Stripe goes on billing, for the obstacle's reason
	Stuck      Outcome = "stuck"      // Stripe stops or has stopped, and the obstacle needs a person
	Unfinished Outcome = "unfinished" // there was no answer, it kept changing, or the ledger refused it
)

// Decision is what is to be committed, and only then asked of Stripe.
type Decision struct {
	*Case
	Outcome Outcome
	Update  *Update // nil if the ledger stays as it is
	Change  *Change // nil if Stripe does
}

// Update is what the ledger is to have of a subscription.
type Update struct {
	Was     Booked
	Record  Record
	Follow  billing.FollowStripe
	Catalog pricing.Catalog // what the terms name
	Buyer   *pricing.Buyer  // nil leaves the customer alone
}

// Decide says what follows from all that the case has seen.
func (c *Case) Decide(now time.Time) Decision {
	switch {
	case c.isSettled() && c.Record.ID == "":
		return c.decideForeign()
	case c.isSettled() && c.Record.CanceledAt.IsZero() && c.Stripe != nil && c.isOver():
		return Decision{Case: c, Outcome: Ended}
	case c.isSettled():
		return Decision{Case: c, Outcome: Moved}
	case c.Stripe == nil:
		return c.decideMissing()
	case c.isNew() && c.isAnotherLedgers():
		c.Obstacle = obstacle(InBiller, "another ledger has taken it over: if that one is gone, "+
			"undo the cancellation at Stripe, and import it again")
		return Decision{Case: c, Outcome: Stuck}
	case c.isNew() && c.isOver():
		return Decision{Case: c, Outcome: Ended}
	case c.isNew() && c.offer == nil && c.isOurs():
		return Decision{Case: c, Outcome: Stuck}
	case c.isNew() && c.offer == nil:
		return Decision{Case: c, Outcome: Stays}
	}
	d := Decision{Case: c, Update: c.update(now)}
	if c.Stripe.HasEnded() {
		d.settle()
	} else {
		d.await()
	}
	return d
}

func (c *Case) decideForeign() Decision {
	if c.Stripe == nil || !c.Stripe.Renews() {
		return Decision{Case: c, Outcome: Moved}
	}
	c.Refuse(obstacle(InBiller, "biller has it from another import, so both may bill it: see `biller doctor`"))
	return Decision{Case: c, Outcome: Stays}
}

func (c *Case) decideMissing() Decision {
	c.Refuse(obstacle(Missing, "Stripe has no such subscription"))
	if c.isNew() {
		return Decision{Case: c, Outcome: Stays}
	}
	u := &Update{Was: c.Booked, Record: c.Record}
	u.Record.CheckAt = time.Time{}
	u.Follow = billing.FollowStripe{Terms: c.Terms, Hold: billing.HoldStripeChanged, Detail: c.Obstacle.Detail}
	return Decision{Case: c, Outcome: Stuck, Update: u}
}

// update takes the offer if there is one. In any case it follows Stripe's period, end and payment method.
func (c *Case) update(now time.Time) *Update {
	s := c.Stripe
	u := &Update{Was: c.Booked, Record: c.Record}
	terms := c.Terms
	if c.offer != nil {
		terms = c.takeOffer(u)
	} else if !c.isEdited() {
		// Entitlements go by the end, so it cannot wait for the next import.
		terms.CancelAt = c.wantedEnd().Day()
		u.Record.TermsDigest = termsDigest(&terms)
	}
	if !s.PeriodEnd.Time().Equal(c.Record.PeriodEnd) {
		terms.NextBillingDate = s.PeriodEnd.Day()
	}
	if s.ownMethod() != c.Record.Method {
		terms.PaymentMethod = s.ownMethod()
		terms.Mandate = ""
	}
	u.Follow = billing.FollowStripe{Terms: terms, StripeUntil: s.PeriodEnd.Time()}
	u.Record.ID = c.ID
	u.Record.Method = s.ownMethod()
	u.Record.PeriodEnd = s.PeriodEnd.Time()
	u.Record.CheckAt = nextCheck(u.Record.PeriodEnd, now)
	c.recordVerdict(&u.Record)
	return u
}

func (c *Case) takeOffer(u *Update) pricing.Terms {
	terms := c.offer.Terms
	if terms != c.Terms {
		u.Record.TermsDigest = termsDigest(&terms)
	}
	if !c.isNew() {
		terms.PaymentMethod, terms.Mandate = c.Terms.PaymentMethod, c.Terms.Mandate
	}
	if !c.isNew() && termsDigest(&terms) == termsDigest(&c.Terms) {
		terms = c.Terms
	}
	u.Catalog = c.offer.Catalog
	if c.newDetails {
		u.Buyer = &c.Buyer
	}
	u.Record.StripeDigest = c.stripeDigest()
	u.Record.DetailsDigest = detailsDigest(c.Stripe.Customer.Details())
	u.Record.NextTotal = cmp.Or(c.InBiller, &Quote{}).Total
	return terms
}

// settle ends the move of a subscription that Stripe has ended.
func (d *Decision) settle() {
	follow := &d.Update.Follow
	d.Update.Record.CheckAt = time.Time{}
	switch {
	case !d.isOurs():
		ended := min(cmp.Or(d.Stripe.EndedAt, d.Stripe.PeriodEnd), d.Stripe.PeriodEnd).Day()
		follow.Terms.CancelAt = min(ended, cmp.Or(follow.Terms.CancelAt, ended))
		follow.Detail = "it was canceled at Stripe"
		d.Outcome = Ended
	case d.stripeDigest() == d.Update.Record.StripeDigest:
		follow.Detail = "Stripe has ended it"
		d.Outcome = Moved
	default:
		follow.Hold = billing.HoldStripeChanged
		follow.Detail = "Stripe has ended it, and it was changed there after the take-over"
		d.Refuse(obstacle(Difference, "%s", follow.Detail))
		d.Outcome = Stuck
	}
}

// await keeps a subscription held while Stripe has not ended it, and says what Stripe is to be told.
func (d *Decision) await() {
	s := d.Stripe
	follow := &d.Update.Follow
	follow.Hold, follow.Detail = billing.HoldAtStripe, "Stripe Billing bills it"
	writes := d.Purpose == ToTakeOver || d.Purpose == ToGiveBack
	switch {
	case d.overwritten != nil && writes:
		d.Change = &Change{AtPeriodEnd: d.overwritten.AtPeriodEnd, CancelAt: d.overwritten.CancelAt}
		d.Outcome = Ending
	case d.overwritten != nil && s.Renews():
		d.Refuse(obstacle(Revived, "its customer canceled while it was given back: repeat --give-back"))
		d.Outcome = Stuck
	case d.isOurs():
		d.awaitOwnEnd()
	case d.Obstacle != nil:
		d.Outcome = Stays
	case !s.Renews():
		d.Outcome = Ending
	case d.Purpose == ToTakeOver:
		mark := Mark{Namespace: d.Namespace, ReadAt: s.ReadAt, CancelAt: s.CancelAt}
		d.Change = &Change{AtPeriodEnd: true, Mark: mark.String()}
		d.Outcome = TakenOver
	default:
		d.Outcome = Imported
	}
}

// awaitOwnEnd also gives back what a take-over finds changed and can no longer prove. What has been edited in biller
// is never given back, since Stripe would bill the old terms, or a customer who has canceled.
func (d *Decision) awaitOwnEnd() {
	wantsBack := d.Purpose == ToGiveBack || d.Purpose == ToTakeOver && d.Obstacle != nil
	if wantsBack && !d.isEdited() && !d.HasOwnPlans {
		d.Change = &Change{CancelAt: d.Stripe.mark().CancelAt}
		d.Update.Record.GivenBackAt = d.Stripe.ReadAt.Time()
		d.Outcome = Imported
		if d.Obstacle != nil {
			d.Outcome = Stays
		}
		return
	}
	if wantsBack {
		d.Refuse(obstacle(Edited, "it has been edited in biller, and Stripe would bill it as it was"))
	}
	d.Update.Follow.Hold = billing.HoldTakenOver
	d.Update.Follow.Detail = "biller bills it once Stripe has ended it"
	d.Outcome = TakenOver
	if d.Obstacle != nil {
		d.Outcome = Stuck
	}
}
