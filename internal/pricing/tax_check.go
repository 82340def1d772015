package pricing

import (
	"crypto/sha256"
	"fmt"
	"math/big"
	"regexp"
	"slices"
	"strings"
	"unicode"
	"unicode/utf8"

	"golang.org/x/text/language"
)

// MaxFooterLength limits the seller's footer.
const MaxFooterLength = 1000

const (
	mustBeCountry = "must be an ISO 3166-1 code of two letters, such as DE"
	mustBeRegion  = "must be up to 40 letters, digits, spaces and dashes"
	mustBeDay     = "must be a day from 1970 on, such as 2027-03-01"
)

var (
	countryShape = regexp.MustCompile(`^[A-Z]{2}$`)
	regionShape  = regexp.MustCompile(`^[\pL\pM\p{Nd} -]*$`)
	ibanShape    = regexp.MustCompile(`^[A-Z]{2}\d{2}[A-Z\d]{11,30}$`)
	bicShape     = regexp.MustCompile(`^[A-Z\d]{4}[A-Z]{2}[A-Z\d]{2}([A-Z\d]{3})?$`)

	// notCountries are codes that x/text knows, and that ISO has only reserved or has withdrawn.
	notCountries = strings.Fields("AC AN CP CQ CS DG EA EZ FQ IC NT PC SU TA UN YU")
)

// isRegion counts apart from its pattern, since a counted repeat of all letters takes milliseconds to compile.
func isRegion(text string) bool {
	return regionShape.MatchString(text) && utf8.RuneCountInString(text) <= 40
}

// CountryCode writes a country as the ledger does. It takes UK for GB and EL for GR, as the EU writes them.
func CountryCode(written string) string {
	switch code := strings.ToUpper(strings.TrimSpace(written)); code {
	case "UK":
		return "GB"
	case "EL":
		return "GR"
	default:
		return code
	}
}

// IsCountry reports whether a code is one of ISO 3166-1 alpha-2, or XK for Kosovo.
func IsCountry(code string) bool {
	region, err := language.ParseRegion(code)
	isCurrent := err == nil && region.IsCountry() && region.Canonicalize() == region
	return isCurrent && countryShape.MatchString(code) && !slices.Contains(notCountries, code)
}

// isIBAN checks the shape and the check digits of ISO 13616.
func isIBAN(iban string) bool {
	if !ibanShape.MatchString(iban) {
		return false
	}
	remainder := 0
	for _, c := range iban[4:] + iban[:4] {
		if c >= 'A' {
			remainder = (remainder*100 + int(c-'A') + 10) % 97
		} else {
			remainder = (remainder*10 + int(c-'0')) % 97
		}
	}
	return remainder == 1
}

func isFooter(text string) bool {
	isControl := func(r rune) bool { return r != '\n' && unicode.IsControl(r) }
	return utf8.RuneCountInString(text) <= MaxFooterLength && !strings.ContainsFunc(text, isControl)
}

// Problems lists the rules that the seller breaks. The schema judges its e-mail address and its tax ID, as it does a
// customer's.
func (s *Seller) Problems() []*FieldError {
	return allBroken(
		rule{s.Name != "", "name", "is required"},
		rule{IsPlainText(s.Name), "name", MustBePlainText},
		rule{IsPlainText(s.Address), "address", MustBePlainText},
		rule{IsPlainText(s.PostalCode), "postal_code", MustBePlainText},
		rule{IsPlainText(s.City), "city", MustBePlainText},
		rule{IsPlainText(s.Email), "email", MustBePlainText},
		rule{IsPlainText(s.TaxID), "tax_id", MustBePlainText},
		rule{isRegion(s.Region), "region", mustBeRegion},
		rule{IsCountry(s.Country), "country", mustBeCountry},
		rule{isCurrency(s.Currency), "currency", mustBeCurrency},
		rule{s.IBAN == "" || isIBAN(s.IBAN), "iban", "must be an IBAN whose check digits agree with the rest"},
		rule{s.BIC == "" || bicShape.MatchString(s.BIC), "bic", "must be a BIC of 8 or 11 characters"},
		rule{isFooter(s.Footer), "footer", "must be printable text of up to 1,000 characters"},
	)
}

// ShownSeller is a seller whose logo is given only by its size and digest.
type ShownSeller struct {
	Seller
	Logo string `json:"logo,omitempty"`
}

// Shown is the seller as a difference or a listing has it.
func (s *Seller) Shown() *ShownSeller {
	shown := &ShownSeller{Seller: *s}
	if len(s.Logo) > 0 {
		digest := sha256.Sum256(s.Logo)
		shown.Logo = fmt.Sprintf("%d bytes, sha256 %x", len(s.Logo), digest[:8])
	}
	return shown
}

// ID names a rate by its country, region and first day, as in "US CA 2027-01-01".
func (r *TaxRate) ID() string {
	return strings.Join(strings.Fields(r.Country+" "+strings.ToUpper(r.Region)+" "+r.From.String()), " ")
}

// Problems lists the rules that the rate breaks.
func (r *TaxRate) Problems() []*FieldError {
	steps := new(big.Rat).Mul(r.Percent.Rat(), big.NewRat(10_000, 1))
	isPercent := r.Percent != "" && !r.Percent.IsNegative() && r.Percent.Compare("100") <= 0 && steps.IsInt()
	return allBroken(
		rule{IsCountry(r.Country), "country", mustBeCountry},
		rule{isRegion(r.Region), "region", mustBeRegion},
		rule{r.From >= firstDate && r.From <= lastDate, "from", mustBeDay},
		rule{isPercent, "percent", "must be between 0 and 100, with at most 4 decimals"},
		rule{IsPlainText(r.Name), "name", MustBePlainText},
	)
}

// ID names a rate by its currency and first day, as in "usd 2027-03-01".
func (r *ExchangeRate) ID() string { return string(r.Currency) + " " + r.From.String() }

// Problems lists the rules that the rate breaks.
func (r *ExchangeRate) Problems() []*FieldError {
	return allBroken(
		rule{isCurrency(r.Currency), "currency", mustBeCurrency},
		rule{r.From >= firstDate && r.From <= lastDate, "from", mustBeDay},
		rule{!r.Rate.IsZero() && !r.Rate.IsNegative(), "rate", "must be more than 0"},
	)
}
