seller:
  name: Acme GmbH
  address: Hauptstr. 1
  postal_code: "10115"
  city: Berlin
  country: DE
  currency: eur
  tax_id: DE123456789
  email: billing@acme.example
  iban: DE89370400440532013000
tax_rates:
  - {country: DE, percent: "19", from: 2021-01-01}
  - {country: NO, percent: "25", from: 2021-01-01, name: MVA}
  - {country: US, region: NY, percent: "8.875", from: 2021-01-01, name: Sales tax}
exchange_rates:
  - {currency: usd, rate: "0.92", from: 2027-03-01}
