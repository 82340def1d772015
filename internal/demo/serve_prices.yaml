seller: {name: Acme GmbH, address: Hauptstr. 1, postal_code: "10115", city: Berlin, country: DE, currency: eur,
         tax_id: DE123456789, email: billing@acme.example}
tax_rates:
  - {country: DE, percent: "19", from: 2021-01-01}
prices:
  - {id: seats, name: Seats, currency: eur, interval: month, unit_amount: "8"}
  - {id: api-calls, name: API calls, currency: eur, interval: month, meter: api_calls, unit_amount: "0.002"}
