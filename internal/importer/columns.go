package importer

import (
	"slices"
	"strings"
)

// The columns of a subscription. They are read in this order, since the later ones need the currency, the zone and
// the dates.
const (
	colID column = iota
	colCustomer
	colPaymentMethod
	colCurrency
	colAmount
	colAmountMinor
	colIntervalCount
	colInterval
	colTimezone
	colStart
	colTrialEnd
	colNextBillingDate
	colAnchor
	colDiscountUntil
	colCancelAt
	colPeriodStart // the current period is checked, and not kept
	colPeriodEnd
	colQuantity
	colDiscountPercent
	colStatus
	colPlan
	colMandate
	colItems
	colCoupon
	colTaxIncluded
	colCollection
	colNetDays
	columnCount
)

// columns gives each column's name and the other headers that stand for it. A header is listed only if it can mean
// nothing else. "Total" may include the quantity, and "Canceled At" is the day on which someone asked to cancel,
// so the user has to name those with --map.
var columns = [columnCount]columnSpec{
	colID: {name: "id", synonyms: "subscription, subscription id, sub id, subscription number",
		neededAs: "identifies a subscription"},
	colCustomer: {name: "customer", synonyms: "customer id, stripe customer, stripe customer id"},
	colPaymentMethod: {name: "payment_method", synonyms: "payment method id, stripe payment method, " +
		"stripe payment method id, default payment method, card id, stripe source id"},
	colCurrency: {name: "currency", synonyms: "currency code, ccy"},
	colAmount:   {name: "amount", synonyms: "price, unit price, recurring amount, recurring price"},
	colAmountMinor: {name: "amount_minor", synonyms: "amount cents, amount in cents, price cents, price in cents, " +
		"unit amount in cents"},
	colIntervalCount: {name: "interval_count", synonyms: "billing interval count"},
	colInterval: {name: "interval", synonyms: "billing interval, billing period, billing cycle, billing frequency, " +
		"frequency, period, interval unit, billing period unit"},
	colTimezone: {name: "timezone", synonyms: "tz"},
	colStart: {name: "start", synonyms: "start date, started, started at, starts at, started on, starts on, " +
		"subscription start, subscription start date"},
	colTrialEnd: {name: "trial_end", synonyms: "trial end date, trial ends, trial ends at, trial ends on"},
	colNextBillingDate: {name: "next_billing_date", synonyms: "next billing, next billing at, next bill date, " +
		"next payment, next payment date, next charge date, next invoice date, " +
		"next renewal, next renewal date, renewal date"},
	colAnchor:        {name: "anchor", synonyms: "anchor date, billing anchor, billing cycle anchor"},
	colDiscountUntil: {name: "discount_until", synonyms: "discount end, discount ends, discount end date"},
	colCancelAt:      {name: "cancel_at", synonyms: "cancels at, cancel on, cancel date, end date, ends at, ends on"},
	colPeriodStart: {name: "current_period_start", synonyms: "current period started at, current period starts at, " +
		"current period start date, period start, current term start"},
	colPeriodEnd: {name: "current_period_end", synonyms: "current period ends at, current period end date, " +
		"period end, current term end"},
	colQuantity:        {name: "quantity", synonyms: "qty, seats, units, licenses, licences"},
	colDiscountPercent: {name: "discount_percent", synonyms: "discount, discount percentage, discount pct, percent off"},
	colStatus:          {name: "status", synonyms: "subscription status, subscription state"},
	colPlan:            {name: "plan", synonyms: "plan name"},
	colMandate:         {name: "mandate", synonyms: "mandate id, stripe mandate id"},
	colItems:           {name: "items"},
	colCoupon:          {name: "coupon", synonyms: "coupon id, coupon code"},
	colTaxIncluded:     {name: "tax_included"},
	colCollection:      {name: "collection"},
	colNetDays:         {name: "net_days"},
}

func (c column) isDate() bool { return c >= colStart && c <= colPeriodEnd }

var subscriptions = newSchema(schema{
	row:           "a subscription",
	rows:          "subscriptions",
	command:       "biller import",
	headerExample: "id, customer, amount, currency, interval and start",
	mapExample:    "Monthly Fee=amount",
	columns:       columns[:],
	standsIn:      map[column]column{colAmountMinor: colAmount},
	isData:        hasCustomerID,
	recognise:     recognise,
	interpret:     names.interpretForSubscription,
})

func hasCustomerID(r record) bool {
	return slices.ContainsFunc(r.cells, func(c cell) bool { return strings.HasPrefix(c.text, "cus_") })
}
