package move

import (
	"cmp"
	"errors"
	"fmt"
	"math/big"
	"regexp"
	"strconv"
	"strings"
	"unicode"

	"biller/internal/calendar"
	"biller/internal/money"
	"biller/internal/pricing"
)

// expressPrice gives a price as biller's price list would have it. own is the one that the list has under that ID,
// if any, whose name and meter an operator may have chosen.
func expressPrice(from *Price, own *pricing.Price) (*pricing.Price, error) {
	own = cmp.Or(own, &pricing.Price{})
	p := &pricing.Price{
		ID: catalogID(from.ID), Currency: from.Currency,
		Name:     cmp.Or(own.Name, oneLine(cmp.Or(from.Product.Name, from.Nickname, from.ID), pricing.MaxNameLength)),
		Interval: from.Recurring.Interval, IntervalCount: from.Recurring.IntervalCount,
	}
	if err := cmp.Or(expressAmounts(from, p), expressMeter(from, own, p)); err != nil {
		return nil, err
	}
	if problems := p.Problems(); problems != nil {
		return nil, fmt.Errorf("does not fit the price list: %w", problems[0])
	}
	return p, nil
}

func expressAmounts(from *Price, p *pricing.Price) (err error) {
	inMajor := func(minor Number) money.Decimal {
		major, problem := majorUnits(minor, from.Currency)
		err = cmp.Or(err, problem)
		return major
	}
	switch {
	case from.TiersMode != "":
		p.Model = pricing.Model(from.TiersMode)
		for _, tier := range from.Tiers {
			p.Tiers = append(p.Tiers, pricing.Tier{
				UpTo: tier.UpTo, UnitAmount: inMajor(tier.UnitAmount), FlatAmount: inMajor(tier.FlatAmount),
			})
		}
	case from.Transform == nil:
		p.Model = pricing.PerUnit
		p.UnitAmount = inMajor(from.UnitAmount)
	case from.Transform.Round == "up":
		p.Model = pricing.Package
		p.PackageSize = from.Transform.DivideBy
		p.UnitAmount = inMajor(from.UnitAmount)
	default:
		return errors.New("rounds packages down")
	}
	return err
}

// majorUnits refuses what it would have to round. An amount that is left out stays so.
func majorUnits(minor Number, currency money.Currency) (money.Decimal, error) {
	if minor == "" {
		return "", nil
	}
	exact, ok := new(big.Rat).SetString(string(minor))
	if !ok {
		return "", errors.New("has an amount that is no number")
	}
	major := money.DecimalOf(new(big.Rat).Quo(exact, currency.Exact("1")))
	if currency.Exact(major).Cmp(exact) != 0 {
		return "", fmt.Errorf("has an amount with over %d decimals", money.DecimalPlaces)
	}
	return major, nil
}

var aggregates = map[string]pricing.Aggregate{
	"": pricing.SumOf, "sum": pricing.SumOf, "max": pricing.MaxOf, "last_during_period": pricing.LastOf,
}

// expressMeter names the meter by the price, unless the price list says otherwise. A price with one of Stripe's billing
// meters does not show how usage adds up, so there the price list has to say that too.
func expressMeter(from *Price, own, p *pricing.Price) error {
	switch recurring := &from.Recurring; {
	case !recurring.isMetered():
		return nil
	case recurring.Meter != "" && own.Meter == "":
		return errors.New("has a billing meter: add a price with its ID, meter and aggregate with `biller apply`")
	case recurring.Meter != "":
		p.Aggregate = own.Aggregate
	case aggregates[recurring.Aggregate] == "":
		return fmt.Errorf("adds up usage by %q", recurring.Aggregate)
	default:
		p.Aggregate = aggregates[recurring.Aggregate]
	}
	p.Meter = cmp.Or(own.Meter, p.ID)
	return nil
}

// couponID names a coupon that runs out by the periods that it has left, as in "launch.2".
func couponID(from *Coupon, periods int) string {
	if periods == 0 {
		return catalogID(from.ID)
	}
	return catalogID(from.ID + "." + strconv.Itoa(periods))
}

func expressCoupon(from *Coupon, periods int) (*pricing.Coupon, error) {
	c := &pricing.Coupon{
		ID: couponID(from, periods), Name: oneLine(cmp.Or(from.Name, from.ID), pricing.MaxNameLength), Periods: periods,
	}
	var err error
	if from.AmountOff != 0 {
		c.Currency = from.Currency
		c.AmountOff, err = majorUnits(Number(strconv.FormatInt(int64(from.AmountOff), 10)), from.Currency)
	} else {
		c.PercentOff, err = pricing.ParsePercent(string(from.PercentOff))
	}
	if err != nil {
		return nil, errors.New("takes off a share with over two decimals")
	}
	if problems := c.Problems(); problems != nil {
		return nil, fmt.Errorf("does not fit the price list: %w", problems[0])
	}
	return c, nil
}

// ExpressTaxRates returns the rates that name a country, from a day on. It leaves out a place for which Stripe has
// two, since biller has one rate a place.
func ExpressTaxRates(from []*TaxRate, today calendar.Date) (rates []pricing.TaxRate) {
	type place struct{ country, region string }
	percents := map[place]money.Decimal{}
	var all []pricing.TaxRate
	for _, r := range from {
		rate := pricing.TaxRate{
			Country: r.Country, Region: strings.ToUpper(r.State), From: today,
			Percent: r.percent(), Name: oneLine(r.Name, pricing.MaxNameLength),
		}
		switch known, isKnown := percents[place{rate.Country, rate.Region}]; {
		case rate.Problems() != nil:
		case !isKnown:
			percents[place{rate.Country, rate.Region}] = rate.Percent
			all = append(all, rate)
		case known != rate.Percent:
			percents[place{rate.Country, rate.Region}] = ""
		}
	}
	for _, rate := range all {
		if percents[place{rate.Country, rate.Region}] != "" {
			rates = append(rates, rate)
		}
	}
	return rates
}

func (r *TaxRate) percent() money.Decimal { return money.DecimalOf(money.Decimal(r.Percent).Rat()) }

var notInCatalogID = regexp.MustCompile(`[^A-Za-z0-9_.-]+`)

// catalogID keeps an ID of Stripe's where it can. Those of old plans and of coupons can be any text.
func catalogID(id string) string {
	if pricing.IsCatalogID(id) {
		return id
	}
	readable := strings.TrimLeft(notInCatalogID.ReplaceAllString(id, "-"), "_.-")
	return cmp.Or(readable[:min(len(readable), 50)], "id") + "-" + digestOf(id)[:8]
}

// oneLine makes free text fit for a name.
func oneLine(text string, maxLength int) string {
	words := strings.FieldsFunc(text, func(r rune) bool { return unicode.IsSpace(r) || unicode.IsControl(r) })
	line := []rune(strings.Join(words, " "))
	return strings.TrimSpace(string(line[:min(len(line), maxLength)]))
}

// Details are the customer's as biller keeps them. Of several tax IDs it takes the EU's, and else the first.
func (c *Customer) Details() pricing.Buyer {
	street := c.Address.Line1
	if street != "" && c.Address.Line2 != "" {
		street += ", "
	}
	buyer := pricing.Buyer{
		Party: pricing.Party{
			Name: c.Name, Email: c.Email, Address: street + c.Address.Line2, PostalCode: c.Address.PostalCode,
			City: c.Address.City, Region: c.Address.State, Country: c.Address.Country,
		},
		TaxExempt: c.TaxExempt == "exempt",
	}
	for _, id := range c.TaxIDs.Data {
		if buyer.TaxID == "" || id.Type == "eu_vat" {
			buyer.TaxID = id.Value
		}
	}
	for _, text := range buyer.Texts() {
		*text = oneLine(*text, pricing.MaxTextLength)
	}
	return buyer
}
