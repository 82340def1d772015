seller:
  name: Acme GmbH
  address: Hauptstr. 1
  postal_code: "10115"
  city: Berlin
  country: DE
  currency: eur
  tax_id: DE123456789
  email: billing@acme.example
tax_rates:
  - {country: DE, percent: "19", from: 2021-01-01}
  - {country: FR, percent: "20", from: 2021-01-01}
exchange_rates: # made up
  - {currency: aud, rate: "0.60", from: 2027-01-01}
  - {currency: cad, rate: "0.65", from: 2027-01-01}
  - {currency: chf, rate: "1.05", from: 2027-01-01}
  - {currency: gbp, rate: "1.15", from: 2027-01-01}
  - {currency: jpy, rate: "0.006", from: 2027-01-01}
  - {currency: usd, rate: "0.90", from: 2027-01-01}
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
