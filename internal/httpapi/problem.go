package httpapi

import (
	"context"
	"encoding/json"
	"errors"
	"net/http"
	"regexp"
	"strings"

	"github.com/danielgtaylor/huma/v2"

	"biller/internal/billing"
	"biller/internal/view"
	"biller/job"
	"biller/ledger"
)

const problemType = "application/problem+json"

// Problem is an error as RFC 9457 has it.
type Problem struct {
	Status int            `json:"status"`
	Title  string         `json:"title"`
	Code   string         `json:"code" doc:"The cause, for programs."`
	Detail string         `json:"detail" doc:"The cause, for people."`
	Errors []FieldProblem `json:"errors,omitempty"`

	Invoice      *view.InvoiceResult `json:"invoice,omitempty" doc:"What is recorded in spite of the problem."`
	Subscription *SubscriptionResult `json:"subscription,omitempty" doc:"What is recorded in spite of the problem."`
}

// FieldProblem is a part of a request that does not have the right shape.
type FieldProblem struct {
	Location string `json:"location,omitempty" doc:"Such as body.amount_minor."`
	Message  string `json:"message"`
}

func newProblem(status int, code, detail string) *Problem {
	return &Problem{Status: status, Title: http.StatusText(status), Code: code, Detail: detail}
}

func (p *Problem) Error() string { return p.Detail }

// GetStatus implements huma.StatusError.
func (p *Problem) GetStatus() int { return p.Status }

// ContentType implements huma.ContentTypeFilter.
func (p *Problem) ContentType(string) string { return problemType }

func (p *Problem) setHeaders(h http.Header) {
	switch {
	case p.Status == http.StatusUnauthorized:
		h.Set("WWW-Authenticate", "Bearer")
	case p.Status == http.StatusTooManyRequests:
		h.Set("Retry-After", "1")
	case p.Code == "unavailable":
		h.Set("Retry-After", "5")
	case p.Status == http.StatusServiceUnavailable: // it waits for a person
		h.Set("Retry-After", "300")
	}
}

func (p *Problem) withHeaders() error {
	headers := http.Header{}
	p.setHeaders(headers)
	return huma.ErrorWithHeaders(p, headers)
}

func (p *Problem) write(w http.ResponseWriter) {
	p.setHeaders(w.Header())
	w.Header().Set("Content-Type", problemType)
	w.WriteHeader(p.Status)
	_ = json.NewEncoder(w).Encode(p)
}

// malformed words what huma itself refuses. It leaves out the values, which can be a whole body.
func malformed(status int, detail string, causes ...error) huma.StatusError {
	const mostCauses = 20
	p := newProblem(status, "invalid", detail)
	for _, cause := range causes[:min(len(causes), mostCauses)] {
		if field, ok := errors.AsType[*huma.ErrorDetail](cause); ok {
			p.Errors = append(p.Errors, FieldProblem{field.Location, field.Message})
		}
	}
	return p
}

// problemOf gives an error its status. Only the ledger's own sentences reach the caller: what a database or Stripe
// said goes to the log.
func (s *Server) problemOf(err error) *Problem {
	if p, ok := errors.AsType[*Problem](err); ok {
		return p
	}
	if halted, ok := errors.AsType[*ledger.HaltedError](err); ok {
		return newProblem(http.StatusServiceUnavailable, "halted", halted.Error())
	}
	detail := nameFields(err.Error())
	switch outcome := job.OutcomeOf(err); {
	case errors.Is(err, billing.ErrSetting):
		return s.misconfigured(err)
	case errors.Is(err, job.ErrDailyCap):
		const text = "the daily cap is reached, so the payment waits for a run tomorrow (UTC), or for a higher cap"
		return newProblem(http.StatusServiceUnavailable, "daily_cap", text)
	case outcome == ledger.NeedsPerson:
		return newProblem(http.StatusServiceUnavailable, "needs_person", detail)
	case errors.Is(err, billing.ErrNotFound):
		return newProblem(http.StatusNotFound, "not_found", detail)
	case errors.Is(err, billing.ErrConflict):
		return newProblem(http.StatusConflict, "conflict", detail)
	case outcome == ledger.Refused:
		return newProblem(http.StatusUnprocessableEntity, "refused", detail)
	case ledger.IsUnstorableText(err):
		return newProblem(http.StatusUnprocessableEntity, "invalid", "text must be UTF-8, without a NUL")
	default:
		return s.unavailable(err)
	}
}

func (s *Server) misconfigured(err error) *Problem {
	s.Log.Error("a setting is wrong", "error", err)
	const text = "a setting of the server is wrong, such as its Stripe key: its log says which"
	return newProblem(http.StatusServiceUnavailable, "misconfigured", text)
}

func (s *Server) unavailable(err error) *Problem {
	if !errors.Is(err, context.Canceled) {
		s.Log.Error("a request was not finished", "error", err)
	}
	const text = "the request was not finished, and may have taken effect: send it again as it is, which is safe"
	return newProblem(http.StatusServiceUnavailable, "unavailable", text)
}

// flagOrQuotation finds flags. It matches commands and quoted values too, so that the flags in them are left alone.
var flagOrQuotation = regexp.MustCompile("`[^`]*`" + `|"(?:[^"\\]|\\.)*"|\B--[a-z]+(?:-[a-z]+)*`)

// otherNames are the flags that are not a field of the same name. Settings of the server have only a variable.
var otherNames = map[string]string{
	"--amount":      "amount_minor",
	"--request-id":  "Idempotency-Key",
	"--daily-cap":   "BILLER_DAILY_CAP",
	"--max-backlog": "BILLER_MAX_BACKLOG",
	"--price-jump":  "BILLER_PRICE_JUMP",
}

// nameFields rewords a refusal that speaks of flags.
func nameFields(text string) string {
	return flagOrQuotation.ReplaceAllStringFunc(text, func(found string) string {
		if name, ok := otherNames[found]; ok {
			return name
		}
		if flag, ok := strings.CutPrefix(found, "--"); ok {
			return strings.ReplaceAll(flag, "-", "_")
		}
		return found
	})
}
