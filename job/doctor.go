package job

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	"biller/internal/billing"
	"biller/internal/move"
	"biller/ledger"
)

// Verdict is how a check went.
type Verdict string

// The verdicts.
const (
	Passed     Verdict = "ok"
	Warned     Verdict = "warn"
	Failed     Verdict = "fail"
	Unanswered Verdict = "no answer" // an outage, perhaps: checking again may help
)

// Finding is one check, and what to do if it did not pass.
type Finding struct {
	Check   string  `json:"check"`
	Verdict Verdict `json:"verdict"`
	Detail  string  `json:"detail"`
	Fix     string  `json:"fix,omitempty"`
}

// Diagnosis is what Doctor found.
type Diagnosis struct {
	Findings []Finding    `json:"checks"`
	Payers   []PayerFault `json:"customers,omitempty"`

	Conflicts []*move.Conflicted `json:"stripe_billing,omitempty"`
}

// doctor is one examination. A check is left out if one that it depends on has failed.
type doctor struct {
	*Job
	*Diagnosis
	state     *ledger.State // nil unless the ledger can be read
	clockLead time.Duration // how far the database's clock is ahead of this machine's
}

// Doctor checks all that a run needs, and goes on past what fails. It writes nothing, here or at Stripe.
// With payers, it also looks up the customer and the payment method of every subscription.
func (j *Job) Doctor(ctx context.Context, payers bool) *Diagnosis {
	d := &doctor{Job: j, Diagnosis: &Diagnosis{}}
	d.checkDatabase(ctx)
	d.checkStripe(ctx, payers)
	return d.Diagnosis
}

// Err is a refusal if something has to be put right, and another error if a check got no answer.
func (d *Diagnosis) Err() error {
	if failed := d.named(Failed); failed != "" {
		return billing.Refuse("not ready to bill: see %s", failed)
	}
	if unanswered := d.named(Unanswered); unanswered != "" {
		return fmt.Errorf("could not check %s", unanswered)
	}
	return nil
}

const haltCheck = "halt"

// Halted reports whether billing is halted, which fails no check.
func (d *Diagnosis) Halted() bool {
	return slices.ContainsFunc(d.Findings, func(f Finding) bool { return f.Check == haltCheck })
}

func (d *Diagnosis) named(v Verdict) string {
	var checks []string
	for _, f := range d.Findings {
		if f.Verdict == v {
			checks = append(checks, f.Check)
		}
	}
	return strings.Join(slices.Compact(checks), ", ")
}

func (d *doctor) add(check string, v Verdict, detail, fix string) {
	d.Findings = append(d.Findings, Finding{check, v, detail, fix})
}

// recordError records err as a finding, and reports whether there was one. A refusal's text includes its fix.
func (d *doctor) recordError(check string, err error, fixForOutage string) bool {
	if OutcomeOf(err) == ledger.Refused {
		d.add(check, Failed, err.Error(), "")
	} else if err != nil {
		d.add(check, Unanswered, err.Error(), fixForOutage)
	}
	return err != nil
}

const reachDatabase = "check the host and port in DATABASE_URL, and that PostgreSQL is up"

func (d *doctor) checkDatabase(ctx context.Context) {
	server, err := d.Ledger.Server(ctx)
	if d.recordError("database", err, reachDatabase) {
		return
	}
	d.clockLead = time.Until(server.Now)
	d.add("database", Passed, fmt.Sprintf("PostgreSQL %s, as %s", server.Version, server.Role), "")
	d.checkDurable(server)
	if d.recordError("schema", d.Ledger.CheckSchema(ctx), reachDatabase) {
		return
	}
	if !server.MayIdentify {
		d.add("identity", Failed,
			server.Role+" may not call pg_control_system(), by which biller tells a copy from the original",
			"as a superuser, in this database: GRANT EXECUTE ON FUNCTION pg_control_system() TO PUBLIC")
		return
	}
	state, err := d.Ledger.State(ctx)
	if d.recordError("schema", err, reachDatabase) {
		return
	}
	d.state = &state
	d.add("schema", Passed, fmt.Sprintf("version %d, in the namespace %s", ledger.SchemaVersion, state.Namespace), "")
	d.checkWritable(ctx, server)
	d.checkIdentity(ctx)
	if state.Halted() {
		d.add(haltCheck, Warned, state.Err().Error(), "")
	}
}

// checkIdentity only warns of a copy, as of any halt: a restore is examined before it is resumed.
func (d *doctor) checkIdentity(ctx context.Context) {
	id, err := d.Ledger.Identity(ctx)
	if d.recordError("identity", err, reachDatabase) {
		return
	}
	switch id.Home {
	case "":
		d.add("identity", Passed, id.Current+", and the ledger has not billed from any database yet", "")
	case id.Current:
		d.add("identity", Passed,
			id.Current+", the database that the ledger last billed from (or a physical copy, which looks the same)", "")
	default:
		d.add("identity", Warned,
			fmt.Sprintf("%s, a copy or a restore: the ledger last billed from %s", id.Current, id.Home),
			"if the original still bills, point DATABASE_URL at it; if not, follow the restore in docs/runbook.md")
	}
}

// checkDurable leaves out synchronous_commit, which the ledger turns on for each of its transactions.
func (d *doctor) checkDurable(server ledger.Server) {
	const fix = "ALTER SYSTEM SET %s = on; SELECT pg_reload_conf()"
	switch {
	case server.Neon:
		d.add("durable", Passed, "Neon's storage keeps each commit, in place of fsync", "")
	case !server.Fsync:
		verdict := Warned
		if d.Stripe.Key.Live() {
			verdict = Failed
		}
		d.add("durable", verdict,
			"fsync is off, so a power cut can lose payments that were committed", fmt.Sprintf(fix, "fsync"))
	case !server.FullPageWrites:
		d.add("durable", Warned,
			"full_page_writes is off, which is safe only on storage that never tears a page",
			fmt.Sprintf(fix, "full_page_writes"))
	default:
		d.add("durable", Passed, "commits reach the disk before money moves", "")
	}
}

func (d *doctor) checkWritable(ctx context.Context, server ledger.Server) {
	missing, err := d.Ledger.MissingRights(ctx)
	if d.recordError("writable", err, reachDatabase) {
		return
	}
	switch {
	case server.Replica:
		d.add("writable", Failed, "the database is a replica", "point DATABASE_URL at the primary")
	case server.ReadOnly:
		d.add("writable", Failed, "default_transaction_read_only is on",
			"find out why (a full disk, often), then turn it off for the database and the role")
	case len(missing) > 0:
		d.add("writable", Failed, server.Role+" lacks "+strings.Join(missing, ", "),
			"run deploy/roles.sql, and connect as a member of biller_worker")
	default:
		d.add("writable", Passed, "a primary, and the role has every right that a run needs", "")
	}
}
