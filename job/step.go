package job

import (
	"context"
	"errors"
	"log/slog"
	"time"

	"biller/internal/billing"
	"biller/internal/collect"
	"biller/stripeclient"
)

// takeSteps carries out an account's committed step, and any reads that follow it. It returns before the next
// request that writes, since that has to be committed before it is sent. Amid many reads it returns for a commit too.
func (s *session) takeSteps(ctx context.Context, a *billing.Account) {
	for {
		switch {
		case s.stripe == nil:
			a.Withdraw(billing.Unanswered, s.Ledger.Now())
		case a.Step.Reads():
			s.read(ctx, a)
		default:
			s.send(ctx, a)
		}
		if a.Step.Verb == collect.Done {
			return
		}
		now := s.Ledger.Now()
		a.Advance(now)
		if !a.Step.Reads() || a.MustCommit(now) {
			return
		}
	}
}

func (s *session) send(ctx context.Context, a *billing.Account) {
	answer, err := s.stripe.Send(ctx, &a.Step.Request)
	s.stopUnlessStopping(ctx, err)
	if errors.Is(err, stripeclient.ErrNotSent) {
		a.Withdraw(billing.Stopped, s.Ledger.Now())
		return
	}
	s.logAnswer(ctx, a, &answer)
	if a.Step.Verb == collect.Create && answer.Intent.ID != "" {
		s.lastCreated.Store(answer.Intent.Created.Unix())
	}
	judged := answer.Outcome != collect.OutcomeUnknown && answer.Outcome != collect.OutcomeRejected
	if a.Step.FirstAttempt && judged && !answer.Intent.Decline.IsMerchantsLimit() {
		tooManyDeclines := s.run.FirstAttempt(answer.Outcome == collect.OutcomeDeclined)
		if tooManyDeclines {
			s.endCharging(errTooManyDeclines)
		}
	}
	a.Answered(answer, s.Ledger.Now())
}

var errTooManyDeclines = NeedsPerson{errors.New("too many payments were declined")}

func (s *session) read(ctx context.Context, a *billing.Account) {
	err := s.ask(ctx, a)
	var failure *stripeclient.Failure
	switch {
	case err == nil:
	case errors.As(err, &failure):
		s.log.Warn("no answer from Stripe", "subscription", billing.OwnerOf(a.ID),
			"request", failure.RequestID, "error", failure.Error())
		a.End(billing.Unanswered, s.Ledger.Now())
	default:
		s.stopUnlessStopping(ctx, err)
		a.End(billing.Stopped, s.Ledger.Now())
	}
}

func (s *session) ask(ctx context.Context, a *billing.Account) error {
	switch a.Step.Verb {
	case collect.ReadIntent:
		intent, err := s.stripe.Intent(ctx, a.Step.IntentID)
		if err == nil && a.Step.NeedsChargeTime(&intent, s.Ledger.Now()) {
			intent.ChargedAt, err = s.stripe.ChargeTime(ctx, intent.LatestCharge)
		}
		if err == nil {
			a.SawIntent(intent, s.Ledger.Now())
		}
		return err
	case collect.ReadCustomer:
		method, exists, err := s.stripe.DefaultMethod(ctx, a.Step.Customer)
		if err == nil {
			a.SawCustomer(method, exists)
		}
		return err
	case collect.ReadCard:
		card, err := s.stripe.Card(ctx, a.Step.Method)
		if err == nil {
			a.SawCard(card)
		}
		return err
	case collect.ListCharges:
		charges, err := s.stripe.ForeignCharges(ctx, s.state.Namespace, a.Step.Customer, a.Step.Since)
		if err == nil {
			a.SawForeignCharges(charges, s.Ledger.Now())
		}
		return err
	default:
		intents, err := s.stripe.IntentsOf(ctx, s.state.Namespace, a.Step.Customer)
		if err != nil {
			return err
		}
		unresolved, err := s.remember(intents, time.Time{})
		if err == nil {
			a.SawIntents(unresolved, s.Ledger.Now())
		}
		return err
	}
}

// stopUnlessStopping ends the session with err, unless ctx has ended, which would be the cause of err.
func (s *session) stopUnlessStopping(ctx context.Context, err error) {
	if err != nil && ctx.Err() == nil {
		s.stop(err)
	}
}

func (s *session) logAnswer(ctx context.Context, a *billing.Account, answer *collect.Answer) {
	level := slog.LevelDebug
	switch {
	case answer.Outcome == collect.OutcomeUnknown && answer.Key != collect.KeySpent:
		level = slog.LevelWarn
	case a.Step.Verb != collect.Create || answer.Outcome == collect.OutcomeRejected:
		level = slog.LevelInfo
	}
	if !s.log.Enabled(ctx, level) {
		return
	}
	attrs := []slog.Attr{
		slog.String("subscription", billing.SubscriptionOf(a.ID)),
		slog.String("period", a.Step.Metadata.Start.String()),
		slog.String("outcome", string(answer.Outcome)),
		slog.String("request", answer.RequestID),
	}
	if a.Step.Invoice != nil {
		attrs = append(attrs, slog.String("invoice", a.Step.Invoice.ID()))
	}
	if answer.Message != "" {
		attrs = append(attrs, slog.String("code", answer.Code), slog.String("detail", answer.Message))
	}
	s.log.LogAttrs(ctx, level, string(a.Step.Verb), attrs...)
}
