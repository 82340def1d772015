package cli

import "biller/internal/view"

// The wording that the commands share with the API.
var (
	plural            = view.Plural
	minute            = view.Minute
	nameInvoice       = view.NameInvoice
	describeDays      = view.DescribeDays
	describeOvertaken = view.DescribeOvertaken
	nounFor           = view.NounFor
	describeWait      = view.DescribeWait
)
