package billing

// The events of the price list. Each has the ID of its price or coupon as its code.
const (
	PriceAdded    EventType = "price.added"
	PriceChanged  EventType = "price.changed"
	CouponAdded   EventType = "coupon.added"
	CouponChanged EventType = "coupon.changed"
)
