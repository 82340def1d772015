package importer

import "strings"

// stripe is the export of the Dashboard's list of subscriptions.
var stripe = export{
	system:    "Stripe",
	signature: []string{"id", "customerid", "currentperiodendutc"},
	omits:     "schedules, paused collection or a subscription's own payment method",
	optional: []string{
		"Quantity", "Status", "Coupon", "Tax Percent", "Exclusive Tax Rate", "Automatic Tax Enabled",
		"Cancel At Period End", "Canceled At (UTC)", "Trial End (UTC)",
	},
	extras:     []string{"cancelatperiodend"},
	redundant:  []string{"inclusivetaxrate", "taxlocationrecognized"},
	omitsCount: true,
	mayBeTotal: true,
	adapt:      adaptStripe,
}

func adaptStripe(r *Row) *Problem {
	leaving := r.extra("cancelatperiodend")
	switch {
	case leaving.text == "" || !r.isBlank(colCancelAt):
	case isNo(leaving.text):
		r.renewal = r.periodEnd()
	case !isYes(leaving.text):
		return r.refuse(leaving, "must be true or false")
	case r.isBlank(colPeriodEnd):
		return r.refuse(leaving, "needs the end of the current period, or a cancel_at")
	default:
		r.copy(colPeriodEnd, colCancelAt)
	}
	return nil
}

// wooCommerce is the file of the WooCommerce Subscriptions Importer and Exporter. Its total has the items, fees,
// shipping, discounts and tax in it.
var wooCommerce = export{
	system:    "WooCommerce Subscriptions",
	signature: []string{"billingperiod", "billinginterval", "ordertotal"},
	columns:   map[string]column{"ordertotal": colAmount, "ordercurrency": colCurrency},
	extras:    []string{"customerid", "paymentmethod", "paymentmethodpostmeta", "paymentmethodusermeta"},
	redundant: strings.Fields(`lastpaymentdate ordershipping ordershippingtax feetotal feetaxtotal ordertax
		cartdiscount cartdiscounttax paymentmethodtitle shippingmethod billingstate orderitems feeitems taxitems
		downloadpermissions`),
	inUTC: true,
	adapt: adaptWooCommerce,
}

func adaptWooCommerce(r *Row) *Problem {
	gateway := r.extra("paymentmethod")
	isStripe := strings.HasPrefix(gateway.text, "stripe")
	switch {
	case strings.HasPrefix(gateway.text, "pm_"):
		r.fallBack(colPaymentMethod, gateway)
	case gateway.field != nil && !isStripe && !r.isCanceled():
		return r.refuse(gateway, "is not Stripe, so the subscription is paid by hand or through a gateway that may "+
			"go on charging it: remove the row, or write stripe once it has moved")
	}
	isTotal := r.fields[colAmount] != nil && !r.fields[colAmount].chosen
	if isTotal && !r.isBlank(colQuantity) && r.cells[colQuantity].text != "1" {
		return r.problem(colQuantity, "would multiply order_total, which has the quantity in it: --ignore this column")
	}
	for _, key := range []string{"paymentmethodpostmeta", "paymentmethodusermeta"} {
		meta := r.extra(key)
		r.fallBack(colCustomer, metaValue(meta, "_stripe_customer_id"))
		r.fallBack(colPaymentMethod, metaValue(meta, "_stripe_source_id"))
	}
	// A subscription in its last period has no next payment, and is paid for up to its end.
	if r.fields[colNextBillingDate] != nil && r.isBlank(colNextBillingDate) && !r.isBlank(colCancelAt) {
		r.copy(colCancelAt, colNextBillingDate)
	}
	return r.takeCustomer(r.extra("customerid"))
}

// metaValue picks one value from a cell of the form key:value|key:value.
func metaValue(meta extra, key string) extra {
	for pair := range strings.SplitSeq(meta.text, "|") {
		if value, ok := strings.CutPrefix(pair, key+":"); ok {
			return extra{meta.field, newText(value)}
		}
	}
	return extra{}
}

// chargebee is Subscriptions.csv of Chargebee's export, whose headers are such as subscriptions.plan_id.
var chargebee = export{
	system:     "Chargebee",
	signature:  []string{"subscriptionsid", "subscriptionscurrenttermend"},
	omits:      "add-ons, coupons, discounts or tax",
	hidesPrice: true,
	prefix:     "subscriptions",
	columns: map[string]column{
		"planid": colPlan, "planquantity": colQuantity, "planunitprice": colAmount, "cancelledat": colCancelAt,
	},
	extras: []string{"customersid", "startdate", "planamount", "mrr"},
	redundant: strings.Fields(`activatedat exchangerate basecurrencycode resourceversion
		addressesaddr addressesextendedaddr addressesextendedaddr2`),
	openUnits: "planunitprice",
	total:     "planamount",
	monthly:   "mrr",
	adapt:     adaptChargebee,
}

func adaptChargebee(r *Row) *Problem {
	r.fallBack(colStart, r.extra("startdate")) // a subscription that has yet to begin has no started_at
	if statuses[statusWord(r.cells[colStatus].text)] == active {
		r.renewal = r.periodEnd()
	}
	if statusWord(r.cells[colStatus].text) == "future" {
		r.cells[colStatus].text = "active"
	}
	if statuses[statusWord(r.cells[colStatus].text)] == notRenewing && r.isBlank(colCancelAt) {
		r.copy(colPeriodEnd, colCancelAt)
	}
	return r.takeCustomer(r.extra("customersid"))
}

// recurly is Recurly's Subscriptions export.
var recurly = export{
	system:     "Recurly",
	signature:  []string{"uuid", "accountcode", "plancode"},
	omits:      "coupons, tax or unpaid invoices",
	hidesPrice: true,
	columns: map[string]column{
		"uuid": colID, "plancode": colPlan, "state": colStatus, "unitamount": colAmount,
		"activatedat": colStart, "expiresat": colCancelAt,
	},
	extras: []string{"accountcode", "autorenew", "currenttermendsat", "totalrecurringamount"},
	redundant: strings.Fields(`planname currenttermstartedat maintenanceurl netterms convertedat shippingmethodcode
		taxinclusive subscriptionapiid gatewaycode pricesegmentid pricesegmentcode`),
	impliedBy: map[string]string{
		"totalbillingcycles": "autorenew", "remainingbillingcycles": "autorenew", "renewalbillingcycles": "autorenew",
	},
	total: "totalrecurringamount",
	adapt: adaptRecurly,
}

func adaptRecurly(r *Row) *Problem {
	renews := r.extra("autorenew")
	switch {
	case renews.field == nil || r.isCanceled() || !r.isBlank(colCancelAt):
	case isYes(renews.text):
		r.renewal = r.extra("currenttermendsat")
	case !isNo(renews.text):
		return r.refuse(renews, "must be true or false")
	default:
		r.fallBack(colCancelAt, r.extra("currenttermendsat"))
		if r.isBlank(colCancelAt) {
			return r.refuse(renews, "needs an expires_at, or the subscription would renew")
		}
	}
	// Recurly goes on billing a canceled subscription until it expires.
	if statusWord(r.cells[colStatus].text) == "canceled" && !r.isBlank(colCancelAt) {
		r.cells[colStatus].text = "non_renewing"
	}
	return r.takeCustomer(r.extra("accountcode"))
}
