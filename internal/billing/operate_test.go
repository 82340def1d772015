package billing

import (
	"encoding/json"
	"slices"
	"testing"

	"pgregory.net/rapid"

	"biller/internal/collect"
	"biller/internal/money"
)

func TestPeriodsTileUnderAnyEdits(t *testing.T) {
	underAnyEdits(t, func(t *rapid.T, d *desk) {
		for i, p := range d.Periods {
			next := d.BilledThrough
			if i+1 < len(d.Periods) {
				next = d.Periods[i+1].Start
			}
			if p.Start >= p.End || p.End != next {
				t.Fatalf("[%s, %s) is followed by %s%s", p.Start, p.End, next, d.books())
			}
		}
	})
}

func TestLinesAddUpToWhatStripeCanCharge(t *testing.T) {
	underAnyEdits(t, func(t *rapid.T, d *desk) {
		for _, inv := range d.Invoices {
			price := inv.price()
			addsUp := inv.Total == sumOf(inv.Lines) && inv.Amount == inv.Total+inv.Balance
			isWhole := inv.Amount >= 0 && inv.Amount%inv.Currency.Step() == 0
			isEnough := inv.State.Closed() || inv.Amount >= inv.Currency.Minimum()
			if !addsUp || !isWhole || !isEnough || price.Discount < 0 || price.Discount > price.Base {
				t.Fatalf("%s collects %d%s", inv.ID(), inv.Amount, d.books())
			}
		}
	})
}

func TestNoLineIsOnTwoStandingInvoices(t *testing.T) {
	underAnyEdits(t, func(t *rapid.T, d *desk) {
		numbers := map[int]bool{}
		for _, l := range d.billed() {
			if numbers[l.Number] || !l.VoidedAt.IsZero() {
				t.Fatalf("line %d is billed twice, or billed and voided%s", l.Number, d.books())
			}
			numbers[l.Number] = true
		}
		names := map[string]bool{}
		for _, inv := range d.Invoices {
			if !inv.Superseded && names[inv.Name] {
				t.Fatalf("two invoices are named %s%s", inv.Name, d.books())
			}
			names[inv.Name] = !inv.Superseded
		}
	})
}

func TestTheBalanceIsTheSumOfItsEntries(t *testing.T) {
	underAnyEdits(t, func(t *rapid.T, d *desk) {
		var sum money.Minor
		for _, entry := range d.entries {
			sum += entry.Amount
		}
		if sum != d.Balance {
			t.Fatalf("the entries come to %d%s", sum, d.books())
		}
	})
}

// What went in (the lines of standing invoices) is what came out (their amounts), or is in the balance.
func TestCreditIsNeverLostOrCountedTwice(t *testing.T) {
	underAnyEdits(t, func(t *rapid.T, d *desk) {
		var in, out, perhapsForgiven money.Minor
		for _, entry := range d.entries {
			if entry.Cause == WrittenOff {
				out -= entry.Amount
			}
		}
		for _, inv := range d.Invoices {
			switch {
			case inv.Superseded:
				perhapsForgiven += max(inv.Balance, 0) // it is, if the invoice was voided before it was replaced
			case inv.State == collect.Skipped:
			case inv.Note == tooSmallNote:
				out += inv.Balance
			case inv.State == collect.Voided:
				perhapsForgiven += max(inv.Balance, 0) // a period that begins after cancel_at hands it on
			case inv.State.Forgone():
				out += max(inv.Balance, 0) // its charges are given up with it, and its credit is not
			case inv.State == collect.Carried:
				in += inv.Total
			default:
				in += inv.Total
				out += inv.Amount
			}
		}
		if missing := in - out - d.Balance; missing < 0 || missing > perhapsForgiven {
			t.Fatalf("%d went in, and %d came out%s", in, out, d.books())
		}
	})
}

// Giving up an invoice forgives charges, and never takes a credit away or repeats it.
func TestOneOffsAreBilledAsEnteredOrForgiven(t *testing.T) {
	afterAnyEdits(t, func(t *rapid.T, d *desk) {
		var charges, credits money.Minor
		for _, amount := range d.oneOffs {
			charges += max(amount, 0)
			credits += min(amount, 0)
		}
		billed := sumOf(filter(d.billed(), isOneOff))
		for _, inv := range d.Invoices {
			if inv.Note == tooSmallNote {
				billed += sumOf(filter(inv.Lines, isOneOff))
			}
		}
		if billed < credits || billed > charges+credits+d.creditsWaived {
			t.Fatalf("the one-offs %d stand billed as %d%s", d.oneOffs, billed, d.books())
		}
	})
}

func creditIsCovered(t *rapid.T, d *desk) {
	var limit money.Minor
	for _, amount := range d.oneOffs {
		limit -= min(amount, 0)
	}
	for _, inv := range d.Invoices {
		if isStanding(inv) && inv.State != collect.Carried {
			limit += inv.Amount // paid, or still owed
		}
	}
	if credit := -d.Unbilled(); credit > limit && !d.paidElsewhere {
		t.Fatalf("the customer has %d of credit, and has paid, owes or was given %d%s", credit, limit, d.books())
	}
}

func TestCreditNeverExceedsWhatWasPaidOrGiven(t *testing.T) {
	afterAnyEdits(t, creditIsCovered)
}

func TestTheBooksHaveWhatStripeTook(t *testing.T) {
	afterAnyEdits(t, func(t *rapid.T, d *desk) {
		intents := map[string]bool{}
		for _, inv := range d.Invoices {
			in := d.stripe.intents[inv.IntentID]
			if inv.State == collect.Paid && inv.Amount > 0 && (in == nil || !in.TookMoney()) {
				t.Fatalf("%s is paid, and Stripe has nothing%s", inv.ID(), d.books())
			}
			intents[inv.IntentID] = in != nil && isStanding(inv) && in.Amount == inv.Amount
		}
		for id, in := range d.stripe.intents {
			if in.Status != collect.StatusCanceled && !intents[id] {
				t.Fatalf("%s for %d is no standing invoice's%s", id, in.Amount, d.books())
			}
		}
	})
}

func TestARunLeavesNothingDue(t *testing.T) {
	afterAnyEdits(t, func(t *rapid.T, d *desk) {
		if d.pass.Purpose == ToCollect && d.due(d.DueAt) {
			t.Fatalf("it is due at %s, after a run at %s%s", d.DueAt, d.pass.AsOf, d.books())
		}
	})
}

func snapshot(t tester, a *Account) string {
	text, err := json.Marshal([]any{
		a.Terms, a.Standing, a.Service, a.History, a.Scheduled, a.Holds, a.Dunning, a.Periods, a.Invoices, a.Lines,
		a.Events, a.BalanceEntries,
	})
	if err != nil {
		t.Fatalf("%v", err)
	}
	return string(text)
}

func TestAForecastLeavesTheAccountAsItWas(t *testing.T) {
	afterAnyEdits(t, func(t *rapid.T, d *desk) {
		if !rapid.Bool().Draw(t, "forecast") {
			return
		}
		a := d.load(ToCollect)
		before := snapshot(t, a)
		NewPlan(d.now, 0).Add(a)
		a.Forecast().NextInvoice()
		if snapshot(t, a) != before || !a.pass.AsOf.Equal(d.now) {
			t.Fatalf("the forecast changed it%s", d.books())
		}
	})
}

func TestARequestIDThatIsUsedAgainChangesNothing(t *testing.T) {
	d := newDesk(t, monthly(3000, "2027-04-01"))
	d.run()
	a := d.load(ToEdit)
	first, err := a.Apply(Adjust{Amount: "5", InvoiceNow: true}, "r", d.now)
	if err != nil {
		t.Fatal(err)
	}
	before := snapshot(t, a)
	repeat, err := a.Apply(Adjust{Amount: "5", InvoiceNow: true}, "r", d.now)
	if err != nil || !repeat.Repeated || !slices.Equal(repeat.Invoices, first.Invoices) {
		t.Errorf("the repeat came to %+v, %v", repeat, err)
	}
	for _, other := range []Edit{Adjust{Amount: "6", InvoiceNow: true}, Adjust{Amount: "5"}, Cancel{}} {
		if _, err := a.Apply(other, "r", d.now); err == nil {
			t.Errorf("%+v was taken for a repeat", other)
		}
	}
	if snapshot(t, a) != before {
		t.Error("the account changed")
	}
}
