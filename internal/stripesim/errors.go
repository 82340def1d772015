package stripesim

import (
	"fmt"
	"net/http"
)

// apiError is Stripe's error object.
type apiError struct {
	status                     int
	kind, code, param, message string
	limiter                    string    // for Stripe-Rate-Limited-Reason
	charge                     *charge   // the attempt that was declined
	intent                     *snapshot // as the error left it
}

func (e *apiError) result() result { return result{e.status, e} }

func (e *apiError) render(b []byte, v view) []byte {
	return append(e.renderObject(append(b, `{"error": `...), v), '}')
}

func (e *apiError) renderObject(b []byte, v view) []byte {
	b = fmt.Appendf(b, `{"type": "%s", "message": %s`, e.kind, text(e.message))
	if e.code != "" {
		b = fmt.Appendf(b, `, "code": %s, "doc_url": "https://stripe.com/docs/error-codes"`, text(e.code))
	}
	if e.param != "" {
		b = fmt.Appendf(b, `, "param": %s`, text(e.param))
	}
	if c := e.charge; c != nil {
		b = fmt.Appendf(b, `, "charge": "%s", "decline_code": %s, "advice_code": %s, "payment_method": `,
			c.id(), text(c.failure.DeclineCode), text(c.failure.AdviceCode))
		b = methodObject{c.method, c.intent.customer, c.kind, c.failure.Last4}.render(b, v)
	}
	if e.intent != nil {
		b = e.intent.render(append(b, `, "payment_intent": `...), view{live: v.live})
	}
	return append(b, '}')
}

func invalid(code, param, format string, args ...any) *apiError {
	return &apiError{
		status: http.StatusBadRequest, kind: "invalid_request_error",
		code: code, param: param, message: fmt.Sprintf(format, args...),
	}
}

// noSuch is for an ID given as a parameter; notFound is for one in the path.
func noSuch(noun, param, id string) *apiError {
	return invalid("resource_missing", param, "No such %s: '%s'", noun, id)
}

func notFound(noun, id string) result {
	return noSuch(noun, "id", id).withStatus(http.StatusNotFound).result()
}

func (e *apiError) withStatus(status int) *apiError {
	e.status = status
	return e
}

func throttled(limiter string) *apiError {
	e := statusError(http.StatusTooManyRequests)
	e.code = "rate_limit"
	e.message = "Too many requests."
	e.limiter = limiter
	return e
}

// statusError is what Stripe usually means by a status.
func statusError(status int) *apiError {
	e := invalid("", "", "%s.", http.StatusText(status))
	e.status = status
	switch {
	case status == http.StatusUnauthorized:
		e.message = "Invalid API Key provided."
	case status == http.StatusForbidden:
		e.message = "The provided key does not have the required permissions for this endpoint."
	case status == http.StatusConflict:
		e.code = "idempotency_key_in_use"
		e.message = "Another request with this idempotency key is still running."
	case status == http.StatusTooManyRequests:
		e.code = "lock_timeout"
		e.message = "Another request is holding this object."
	case status >= http.StatusInternalServerError:
		e.kind = "api_error"
	}
	return e
}
