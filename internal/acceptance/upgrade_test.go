package acceptance

import (
	"encoding/json"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"
	"testing"

	"biller/internal/billertest"
	"biller/internal/stripesim"
	"biller/ledger"
	"biller/ledger/books"
)

// These tests begin with the ledger that the first release wrote, which testdata/schema1/README.md describes.

// upgraded is the pinned world after `biller migrate`.
func upgraded(t *testing.T) *billertest.World {
	t.Helper()
	w := billertest.Pinned(t)
	w.OK("migrate")
	return w
}

// pinnedCharge is an entry of released-next.json.
type pinnedCharge struct {
	Subscription string           `json:"subscription"`
	PeriodStart  string           `json:"period_start"`
	Amount       int64            `json:"amount_minor"`
	Currency     string           `json:"currency"`
	Status       stripesim.Status `json:"status"`
}

// wantChargesOfTheRelease makes the runs of released-next.json. They must charge what the release did, except
// that cancel_at now cuts one period short.
func wantChargesOfTheRelease(w *billertest.World) {
	w.T.Helper()
	var runs []struct {
		Clock   string         `json:"clock"`
		Charges []pinnedCharge `json:"charges"`
	}
	w.Must(json.Unmarshal(billertest.PinnedFile(w.T, "released-next.json"), &runs))
	for _, run := range runs {
		missing := run.Charges
		for i := range missing {
			if missing[i].Subscription == "cancel_at_in_unopened" {
				missing[i].Amount = 1354 // 14/31 of $29.99
			}
		}
		w.At(run.Clock)
		before := len(w.Sim.Attempts())
		w.OK("run")
		for _, p := range w.Sim.Attempts()[before:] {
			got := pinnedCharge{p.Subscription(), p.Invoice(), p.Amount, p.Currency, p.Status}
			if i := slices.Index(missing, got); i >= 0 {
				missing = slices.Delete(missing, i, i+1)
			} else {
				w.T.Errorf("the run at %s charged %v, which the release did not", run.Clock, got)
			}
		}
		for _, want := range missing {
			w.T.Errorf("the run at %s did not charge %v", run.Clock, want)
		}
	}
}

func wantFrozenRequestsUnchanged(w *billertest.World) {
	w.T.Helper()
	var frozen []struct {
		Subscription string `json:"subscription"`
		Path         string `json:"path"`
		Key          string `json:"idempotency_key"`
		Body         string `json:"body"`
		SentAgain    bool   `json:"sent_again"`
	}
	w.Must(json.Unmarshal(billertest.PinnedFile(w.T, "frozen.json"), &frozen))
	for _, want := range frozen {
		sent := slices.DeleteFunc(w.Sim.Requests(), func(r stripesim.Request) bool { return r.Key != want.Key })
		if want.SentAgain && len(sent) == 0 {
			w.T.Errorf("the request of %s was not sent again under its key", want.Subscription)
		}
		for _, got := range sent {
			if got.Path != want.Path || got.Body != want.Body {
				w.T.Errorf("%s sent %s %s\nwant %s %s", want.Subscription, got.Path, got.Body, want.Path, want.Body)
			}
		}
	}
}

func TestUpgradedLedgerGoesOnAsItsReleaseDid(t *testing.T) {
	t.Parallel()
	w := billertest.Pinned(t)
	w.Exit(2, "run").Says("biller migrate")
	w.OK("migrate")
	w.Check()
	wantChargesOfTheRelease(w)
	wantFrozenRequestsUnchanged(w)
}

// lostFromJSON lists where a decoded value differs from a pinned one. An object may have gained fields.
func lostFromJSON(path string, pinned, got any) (differences []string) {
	switch pinned := pinned.(type) {
	case map[string]any:
		object, _ := got.(map[string]any)
		for _, key := range slices.Sorted(maps.Keys(pinned)) {
			differences = append(differences, lostFromJSON(path+"."+key, pinned[key], object[key])...)
		}
	case []any:
		list, _ := got.([]any)
		if len(list) != len(pinned) {
			return []string{fmt.Sprintf("%s has %d rows, and had %d", path, len(list), len(pinned))}
		}
		for i := range pinned {
			differences = append(differences, lostFromJSON(fmt.Sprintf("%s[%d]", path, i), pinned[i], list[i])...)
		}
	default:
		if got != pinned {
			return []string{fmt.Sprintf("%s is %v, and was %v", path, got, pinned)}
		}
	}
	return differences
}

// wantPinnedReports compares February and March with the release's reports, but for the paths that may move.
func wantPinnedReports(w *billertest.World, mayMove *regexp.Regexp) {
	w.T.Helper()
	for _, month := range []string{"2027-02", "2027-03"} {
		var pinned, got any
		w.Must(json.Unmarshal(billertest.PinnedFile(w.T, "report-"+month+".json"), &pinned))
		w.OK("report", "--month", month, "--json").JSON(&got)
		for _, difference := range lostFromJSON(month, pinned, got) {
			if mayMove == nil || !mayMove.MatchString(difference) {
				w.T.Errorf("on %s: %s", w.Sim.Now().Format("2 January"), difference)
			}
		}
	}
}

func TestUpgradeLeavesClosedMonthsAsTheyWere(t *testing.T) {
	t.Parallel()
	w := upgraded(t)
	wantPinnedReports(w, regexp.MustCompile(`^[\d-]+\.generated_at `))

	withTheClock := regexp.MustCompile(`^[\d-]+\.(generated_at|exceptions\[\d+\]\.age_days) `)
	w.OK("run")
	wantPinnedReports(w, withTheClock)

	w.At("2027-04-11")
	w.OK(sub("resume paused_now voided --undo-cancel")...)
	w.OK(sub("change unpaid --payment-method pm_new")...)
	w.OK(sub("release held_price_changed")...)
	runOn(w, "2027-04-11", "2027-05-01", "2027-06-01")
	wantPinnedReports(w, withTheClock)
}

func TestUpgradeListsAndShowsEverySubscription(t *testing.T) {
	t.Parallel()
	w := upgraded(t)
	decode := func(jsonl string) (rows []any) {
		for line := range strings.Lines(jsonl) {
			var row any
			w.Must(json.Unmarshal([]byte(line), &row))
			rows = append(rows, row)
		}
		return rows
	}
	pinned := decode(string(billertest.PinnedFile(t, "subscriptions.jsonl")))
	listed := decode(w.OK(sub("list --format jsonl")...).Stdout)
	for _, difference := range lostFromJSON("list", pinned, listed) {
		t.Error(difference)
	}
	for id := range strings.FieldsSeq(w.Value(`SELECT string_agg(id, ' ') FROM subscriptions`)) {
		w.OK(sub("show " + id)...).Says(id)
		w.OK(sub("show --json " + id)...).JSON(new(map[string]any))
	}
}

// wantGivenUp fails the test unless the entries are all that the release had given up, once each.
func wantGivenUp(t *testing.T, entries []books.Entry) {
	t.Helper()
	got := mapped(entries, func(e books.Entry) string {
		return fmt.Sprintf("%s %s %d %s", e.SubscriptionID, e.Code, e.Amount, e.Detail)
	})
	want := []string{
		"cancel_undone rest_of_cycle 2799 2027-04-03 to 2027-04-30", // 28/30 of $29.99
		"canceled_with_charge waiting_lines 2500 Setup",
		"ended_with_charge waiting_lines 2500 Setup",
		"ending_with_charge waiting_lines 2500 Setup",
		"resumed_mid_cycle rest_of_cycle 2799 2027-04-03 to 2027-04-30",
	}
	slices.Sort(got)
	if !slices.Equal(got, want) {
		t.Errorf("given up:\n\t%s\nwant:\n\t%s", strings.Join(got, "\n\t"), strings.Join(want, "\n\t"))
	}
}

func TestMigrateListsWhatTheReleaseHadGivenUp(t *testing.T) {
	t.Parallel()
	w := billertest.Pinned(t)
	backup := w.Backup()
	w.OK("migrate").Says(fmt.Sprint("version ", ledger.SchemaVersion), "stay unbilled", "ended_with_charge", "$25.00", "resumed_mid_cycle", "$27.99")
	w.OK("migrate").Says("up to date")
	wantGivenUp(t, readEvents(w, "--type", "subscription.left_unbilled"))

	w.Restore(backup)
	var result struct {
		LeftUnbilled []books.Entry `json:"left_unbilled"`
	}
	w.OK("migrate", "--json").JSON(&result)
	wantGivenUp(t, result.LeftUnbilled)
}

// wantPaymentsSince fails the test unless these subscriptions have paid just this, apart from what is in before.
func wantPaymentsSince(w *billertest.World, before []string, want map[string]string) {
	w.T.Helper()
	got := map[string][]string{}
	for _, payment := range w.Payments() {
		if fields := strings.Fields(payment); !slices.Contains(before, payment) {
			got[fields[0]] = append(got[fields[0]], fields[1]+" "+fields[2])
		}
	}
	for id, payments := range want {
		if paid := strings.Join(got[id], ", "); paid != payments {
			w.T.Errorf("%s paid %q, want %q", id, paid, payments)
		}
	}
}

func TestWhatWasStoppedBeforeTheUpgradeIsBilledByDaysOnceItGoesOn(t *testing.T) {
	t.Parallel()
	w := upgraded(t)
	before := w.Payments()
	w.OK("run")
	w.At("2027-04-11")
	w.OK(sub("resume paused_now")...)
	w.OK(sub("change unpaid --payment-method pm_new")...)
	w.OK(sub("resume voided canceled_with_charge canceled_with_credit ended_with_charge --undo-cancel")...)
	w.OK("run")
	w.At("2027-05-01")
	w.OK("run")

	const byDays = "2027-04-11 1999, 2027-05-01 2999" // 20/30 of April
	wantPaymentsSince(w, before, map[string]string{
		"paused_now":           byDays,
		"unpaid":               "2027-02-01 2999, " + byDays,
		"voided":               byDays,
		"canceled_with_charge": byDays,
		"ended_with_charge":    byDays,
		"canceled_with_credit": "2027-04-11 1499, 2027-05-01 2999",
	})
}

func TestProrationFromBeforeTheUpgradeCountsInANewOne(t *testing.T) {
	t.Parallel()
	w := upgraded(t)
	before := w.Payments()
	w.OK("run")
	w.At("2027-04-21")
	w.OK(sub("change proration_waiting --amount 90 --prorate")...)
	w.At("2027-05-01")
	w.OK("run")

	// Ten days cost $30. For them stand 10/30 of $29.99, and 10/28 of the $28.01 that waits: $20.
	wantPaymentsSince(w, before, map[string]string{"proration_waiting": fmt.Sprint("2027-05-01 ", 9000+2801+1000)})
}

func TestProrationFromBeforeTheUpgradeIsTakenBackWithItsPeriod(t *testing.T) {
	t.Parallel()
	w := billertest.Pinned(t)
	before := w.Payments()
	// The dump has no proration of a period that is still owed, so two declined ones get that of proration_waiting.
	w.Exec(`
		UPDATE subscriptions SET amount = 60, payment_method = 'pm_new' WHERE id IN ('dunning_soft', 'barred_card');
		UPDATE accounts SET last_adjustment = 1 WHERE id IN ('dunning_soft', 'barred_card');
		INSERT INTO adjustments (subscription_id, number, kind, amount_minor, description, at)
		SELECT id, number, kind, amount_minor, description, at
		FROM adjustments, unnest('{dunning_soft,barred_card}'::text[]) id WHERE subscription_id = 'proration_waiting'`)
	w.OK("migrate")
	w.OK(sub("waive dunning_soft")...)
	w.OK(sub("mark-paid barred_card")...)
	w.At("2027-05-01")
	w.OK("run")
	wantPaymentsSince(w, before, map[string]string{
		"dunning_soft": "2027-05-01 6000",
		"barred_card":  "2027-05-01 8801",
	})
}

func TestBackupFromBeforeTheUpgradeChargesNobodyTwice(t *testing.T) {
	t.Parallel()
	// Each world bills the lines that waited in the backup, and one that only the upgraded ledger had.
	billMay := func(w *billertest.World) {
		w.OK("migrate")
		w.OK("run")
		w.OK(sub("adjust paid --amount 7 --description Extra --request-id extra")...)
		w.At("2027-05-01")
		w.OK("run")
		w.At("2027-05-02")
	}
	billJune := func(w *billertest.World) {
		w.OK(sub("adjust paid --amount 7 --description Extra --request-id extra")...)
		w.OK("run")
		w.At("2027-06-01")
		w.OK("run")
	}
	undisturbed := billertest.Pinned(t)
	billMay(undisturbed)
	billJune(undisturbed)

	w := billertest.Pinned(t)
	backup := w.Backup()
	billMay(w)
	w.Restore(backup)
	w.OK("migrate")
	posts := w.Posts()
	w.Exit(3, "run").Says("has lost rows")
	if sent := w.Posts() - posts; sent != 0 {
		t.Errorf("%d requests were sent before an operator had looked", sent)
	}
	w.OK(sub("show paid")...).Says("held (adopted)", "A line that was lost")
	w.OK(sub("release paid")...)
	reconcileAndResume(w)
	billJune(w)

	got, want := w.Payments(), undisturbed.Payments()
	for _, payment := range slices.Concat(got, want) {
		if slices.Contains(got, payment) != slices.Contains(want, payment) {
			t.Errorf("%s: paid after the restore: %t", payment, slices.Contains(got, payment))
		}
	}
}
