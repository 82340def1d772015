package importer

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"biller/internal/calendar"
	"biller/internal/pricing"
)

// export describes the file in which another billing system exports its subscriptions. Headers are folded. Those
// that it does not list are read, passed over or refused as in any other file.
type export struct {
	system    string
	signature []string // the headers by which it is recognised

	omits      string   // what bears on a charge and is never in the file
	optional   []string // the headers, as written, that bear on a charge and that an export may be made without
	hidesPrice bool     // what it omits is part of the price, so it needs --terms-final

	prefix    string // that its headers have, and that the lists below leave out
	columns   map[string]column
	extras    []string          // read by adapt
	redundant []string          // known to add nothing to the others
	impliedBy map[string]string // redundant only if the file has this other header too

	inUTC      bool   // its times have no offset
	omitsCount bool   // it has an interval and no count
	mayBeTotal bool   // its amount may be the price of one unit or of all
	openUnits  string // the header of a price that may be in major or in minor units
	total      string // the extra that holds the price of all units
	monthly    string // the extra that holds what a month brings in, after coupons and with add-ons

	// adapt puts what the extras say into biller's columns.
	adapt func(*Row) *Problem
}

func recognise(folded []string) *export {
	isMissing := func(header string) bool { return !slices.Contains(folded, header) }
	for _, e := range []*export{&stripe, &wooCommerce, &chargebee, &recurly} {
		if !slices.ContainsFunc(e.signature, isMissing) {
			return e
		}
	}
	return nil
}

// refuseOmissions asks the operator to vouch for the prices of an export that cannot show them in full.
// It is nil for any other file.
func (n names) refuseOmissions() *Problem {
	e := n.export
	if e == nil || !e.hidesPrice || n.termsFinal {
		return nil
	}
	return problemf(0, "an export of %[1]s does not show %[2]s, so a row may not say what its customer pays.\n"+
		"Look those up in %[1]s, and work them into the rows' price, discount_percent, status and cancel_at. "+
		"To say that the rows are final, and bill them as written, add:\n  --terms-final", e.system, e.omits)
}

// NotShown says what bears on a charge and is missing from the file. It is empty unless the file is an export.
func (f *File) NotShown() string {
	n := f.layout.names
	if n.export == nil {
		return ""
	}
	isPresent := func(header string) bool { return n.present[fold(header)] }
	missing := slices.DeleteFunc(slices.Clone(n.export.optional), isPresent)
	if len(missing) == 0 {
		return n.export.omits
	}
	return n.export.omits + ", and was exported without " + strings.Join(missing, ", ")
}

// extra is a cell that an export's own rules read.
type extra struct {
	field *field
	cell
}

// extra is blank, and has no field, if the row lacks it.
func (r *Row) extra(key string) extra {
	for _, e := range r.extras {
		if e.field.key == key {
			return e
		}
	}
	return extra{}
}

func (r *Row) refuse(e extra, reason string) *Problem {
	return &Problem{Line: r.Line, Column: e.field.header, Value: e.text, Reason: reason}
}

// fallBack gives a blank column the value of an extra.
func (r *Row) fallBack(c column, e extra) {
	if r.isBlank(c) && e.field != nil && !isNull(c, e.text) {
		r.fields[c], r.cells[c] = e.field, e.cell
	}
}

// OnlyCancels reports whether the row may cancel a known subscription, but not add one or change its price. That is
// so for a canceled row of an export that leaves things out. Nobody checks its interval, coupons or tax, and whatever
// was stored would be billed if the cancellation were undone.
func (r *Row) OnlyCancels() bool {
	export := r.file.layout.names.export
	return export != nil && export.omits != "" && r.isCanceled()
}

// cancellation is the terms that a row which only cancels results in, given those that it states.
func cancellation(stated pricing.Terms, current *pricing.Terms) pricing.Terms {
	if current == nil {
		// These terms are only compared with other rows, but they must be valid for that.
		stated.Interval = cmp.Or(stated.Interval, calendar.Year)
		return stated
	}
	kept := *current
	kept.Status = stated.Status
	kept.CancelAt = stated.CancelAt
	kept.NextBillingDate = stated.NextBillingDate
	return kept
}

// takeCustomer uses the other system's own ID of the customer only if it is also Stripe's.
func (r *Row) takeCustomer(own extra) *Problem {
	if !r.isBlank(colCustomer) || own.field == nil {
		return nil
	}
	// A canceled subscription is never charged, and its customer may never have been at Stripe.
	if !strings.HasPrefix(own.text, "cus_") && !r.isCanceled() {
		return r.refuse(own, "is not the customer's ID at Stripe, and the row has no other: "+
			"add a column named customer, with IDs such as cus_NffrFeUfNV2Hib")
	}
	r.fallBack(colCustomer, own)
	return nil
}

func (r *Row) periodEnd() extra { return extra{r.fields[colPeriodEnd], r.cells[colPeriodEnd]} }

// settleRenewal clears a stored cancel_at that the row contradicts: one on the day of its renewal, or one that it
// has renewed past. A cancel_at on any other day is a separate matter. The ledger asks for --undo-cancel.
func (r *Row) settleRenewal(t *pricing.Terms) *Problem {
	if r.renewal.field == nil || r.has(colCancelAt) || t.CancelAt == 0 || t.Status == pricing.Canceled {
		return nil
	}
	if isNull(colPeriodEnd, r.renewal.text) {
		return r.refuse(r.renewal, fmt.Sprintf("is needed to tell whether the cancellation on %s is taken back: "+
			"fill it in, or add a cancel_at column", t.CancelAt))
	}
	day, err := r.file.readDate(r.renewal.cell, r.renewal.field, t.Timezone)
	if err != nil {
		return r.refuse(r.renewal, err.Error())
	}
	hasRenewedPast := t.CancelAt < day && (r.period.from == 0 || t.CancelAt <= r.period.from)
	if t.CancelAt == day || hasRenewedPast {
		t.CancelAt = 0
	}
	return nil
}
