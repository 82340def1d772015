package importer

import (
	"slices"
	"strings"
)

// pairs are the headers that mean something else when a second one stands beside them.
var pairs = map[string]struct {
	beside string
	column column
}{
	"billinginterval": {"billingperiod", colIntervalCount},
	"billingperiod":   {"billingperiodunit", colIntervalCount},
	"interval":        {"intervalunit", colIntervalCount},
	"startutc":        {"startdateutc", noColumn}, // Stripe's "Start" is the day of the last change of plan
}

// lookUp gives the column that a header stands for without a flag. A header that is known and has no column says
// nothing that the others do not.
func (n names) lookUp(key string) (c column, known bool) {
	if pair, ok := pairs[key]; ok && n.present[pair.beside] {
		return pair.column, true
	}
	if n.export != nil {
		if c, ok := n.export.columns[key]; ok {
			return c, true
		}
		if slices.Contains(n.export.redundant, key) || n.isImplied(key) {
			return noColumn, true
		}
	}
	return n.schema.synonym(key)
}

func (n names) isImplied(key string) bool {
	other, ok := n.export.impliedBy[key]
	return ok && n.present[other]
}

// interpretForSubscription settles what becomes of a header that no flag names.
func (n names) interpretForSubscription(f *field) {
	if n.export != nil && slices.Contains(n.export.extras, f.key) {
		f.isExtra = true
		return
	}
	c, known := n.lookUp(f.key)
	switch {
	case !known:
		f.unread = newUnreadColumn(f.header, f.key)
		f.isAboutEnd = strings.Contains(f.key, "cancel") || f.key == "remainingbillingcycles"
	case c == noColumn:
	case !n.isMapped(c):
		f.column = c
		f.mayBeMinor = n.export != nil && f.key == n.export.openUnits
	case c != colID && c != colCustomer && c != colPlan:
		// --map has given this header's column to another. The two may disagree, unless they are only labels.
		f.unread = &unreadColumn{}
	}
}
