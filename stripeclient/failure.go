package stripeclient

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"regexp"
	"strings"
	"unicode"

	"github.com/stripe/stripe-go/v76"

	"biller/internal/billing"
)

// Failure is a try that did not succeed. It concerns one request, and need not stop a run.
// It stands in for stripe-go's errors, whose text can hold an intent's client secret.
type Failure struct {
	Endpoint  string
	Status    int // 0 if no reply came
	Code      string
	Message   string
	RequestID string

	stripe      apiError // Type is empty unless the reply was Stripe's own
	shouldRetry string
}

// apiError is an error as Stripe writes it, in a reply or on an intent.
type apiError struct {
	Type          stripe.ErrorType `json:"type"`
	Code          stripe.ErrorCode `json:"code"`
	DeclineCode   string           `json:"decline_code"`
	AdviceCode    string           `json:"advice_code"` // stripe-go v76 has no field for it
	Message       string           `json:"message"`
	Charge        string           `json:"charge"`
	PaymentIntent *intentJSON      `json:"payment_intent"`
	PaymentMethod methodJSON       `json:"payment_method"`
}

func (f *Failure) Error() string {
	text := f.Endpoint + ": "
	if f.Status != 0 {
		text += fmt.Sprintf("HTTP %d: ", f.Status)
	}
	text += cmp.Or(f.Message, f.Code)
	if f.RequestID != "" {
		text += " (" + f.RequestID + ")"
	}
	return text
}

// Missing reports whether Stripe says that the object does not exist.
func (f *Failure) Missing() bool { return f.stripe.Code == stripe.ErrorCodeResourceMissing }

// Forbids reports whether the status is one by which Stripe or a proxy keeps a key from an endpoint.
func (f *Failure) Forbids() bool {
	return f.Status == http.StatusForbidden || f.Status == http.StatusNotFound ||
		f.Status == http.StatusMethodNotAllowed
}

// stored500 reports whether the error is Stripe's own 500, and not that of a proxy.
func (f *Failure) stored500() bool {
	return f.Status == http.StatusInternalServerError && f.stripe.Type == stripe.ErrorTypeAPI
}

func (c *Client) failure(call *call, err error) *Failure {
	f := &Failure{
		Endpoint:    call.endpoint.String(),
		Status:      call.last.status,
		RequestID:   c.clean(call.last.requestID()),
		Message:     "the reply is not Stripe's, or is incomplete",
		shouldRetry: call.last.header.Get("Stripe-Should-Retry"),
	}
	var stripeErr *stripe.Error
	if errors.As(err, &stripeErr) {
		var body struct{ Error apiError }
		if err := json.Unmarshal(stripeErr.LastResponse.RawJSON, &body); err == nil {
			f.stripe = body.Error
		}
		f.Code = c.clean(string(stripeErr.Code))
		f.Message = cmp.Or(c.clean(stripeErr.Msg), http.StatusText(f.Status))
	} else if call.last.err != nil {
		f.Message = c.clean(call.last.err.Error())
	}
	return f
}

// secretsBeside matches the key, any other secret or restricted key of Stripe's, and an intent's client secret.
// Behind a proxy that puts in the real key, biller's own may be as short as "x". A short key is therefore
// matched only as a whole word, so that it is not cut out of IDs and codes.
func secretsBeside(key Secret) *regexp.Regexp {
	own := regexp.QuoteMeta(string(key))
	if len(key) < 12 {
		own = `(^|\W)` + own + `(\W|$)`
	}
	return regexp.MustCompile(`\b[sr]k_(?:test|live)_\S+|\S+_secret_\S+|` + own)
}

// mayHoldSecret spares most text, such as the ID of each request, from the slow search of secretsBeside.
func (c *Client) mayHoldSecret(text string) bool {
	return strings.Contains(text, "k_") || strings.Contains(text, "_secret_") ||
		strings.Contains(text, string(c.config.Key))
}

// clean makes text from outside fit for a log, a terminal and the ledger.
func (c *Client) clean(text string) string {
	if text == "" {
		return ""
	}
	const limit = 300
	if c.mayHoldSecret(text) {
		text = c.secrets.ReplaceAllString(text, "${1}"+c.config.Key.String()+"${2}")
	}
	return strings.Map(func(r rune) rune {
		if unicode.IsPrint(r) {
			return r
		}
		return ' '
	}, text[:min(len(text), limit)])
}

// definite reports whether Stripe itself has judged the request.
func (f *Failure) definite() bool {
	if f.stripe.Code == stripe.ErrorCodeRateLimit || f.stripe.Code == stripe.ErrorCodeLockTimeout {
		return false
	}
	switch f.stripe.Type {
	case stripe.ErrorTypeCard, stripe.ErrorTypeInvalidRequest, stripe.ErrorTypeIdempotency:
		hasNone := f.Missing() || f.stripe.Code == stripe.ErrorCodeInvoiceUpcomingNone
		objectMissing := f.Status == http.StatusNotFound && hasNone
		return f.Status == http.StatusBadRequest || f.Status == http.StatusPaymentRequired || objectMissing
	default:
		return false
	}
}

// throttled reports whether a rate limit refused the request. A lock timeout is a 429 too, but not for the rate.
func (f *Failure) throttled() bool {
	if f.stripe.Code == stripe.ErrorCodeRateLimit {
		return true
	}
	return f.Status == http.StatusTooManyRequests && f.stripe.Code != stripe.ErrorCodeLockTimeout
}

// refusal is an error if the fault is with the key or the account, and so with every request.
func (f *Failure) refusal() error {
	switch f.Status {
	case http.StatusUnauthorized:
		return billing.RefuseAs(billing.ErrSetting, "STRIPE_API_KEY was refused: %s", f.Error())
	case http.StatusForbidden:
		return billing.RefuseAs(billing.ErrSetting,
			"STRIPE_API_KEY lacks a permission, or a proxy does not pass the endpoint "+
				"(`biller doctor` checks each): %s", f.Error())
	}
	switch f.stripe.Code {
	case stripe.ErrorCodeAPIKeyExpired, stripe.ErrorCodeSecretKeyRequired,
		stripe.ErrorCodeTestmodeChargesOnly, stripe.ErrorCodeParameterUnknown:
		return billing.RefuseAs(billing.ErrSetting, "the Stripe account cannot take biller's payments: %s", f.Error())
	default:
		return nil
	}
}

func retryable(err error) bool {
	var f *Failure
	if !errors.As(err, &f) {
		return false
	}
	if f.shouldRetry != "" {
		return f.shouldRetry == "true"
	}
	noUsableReply := f.Status < 300 // none came, or a success could not be read
	serverFault := f.Status >= 500
	timedOut := f.Status == http.StatusRequestTimeout
	contended := f.Status == http.StatusConflict || f.stripe.Code == stripe.ErrorCodeLockTimeout
	return noUsableReply || serverFault || timedOut || contended || f.throttled()
}
