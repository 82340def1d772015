prices:
  - {id: seats, name: Seats, currency: eur, interval: month, unit_amount: "8"}
  - id: api-calls
    name: API calls
    currency: eur
    interval: month
    meter: api_calls
    model: graduated
    tiers: [{up_to: 1000, unit_amount: "0"}, {unit_amount: "0.002", flat_amount: "5"}]
coupons:
  - {id: launch, name: Launch offer, amount_off: "10", currency: eur, periods: 3}
