package billing

// The events of what tax follows from. A rate's has its name, such as "DE 2021-01-01", as its code.
const (
	SellerAdded         EventType = "seller.added"
	SellerChanged       EventType = "seller.changed"
	TaxRateAdded        EventType = "tax_rate.added"
	TaxRateChanged      EventType = "tax_rate.changed"
	ExchangeRateAdded   EventType = "exchange_rate.added"
	ExchangeRateChanged EventType = "exchange_rate.changed"
)

// The events of a customer's details, which the schema writes. Their detail names the columns, and never a value.
const (
	CustomerChanged EventType = "customer.changed"
	CustomerErased  EventType = "customer.erased"
)
