package cli

import (
	"errors"
	"time"

	"github.com/spf13/pflag"

	"biller/internal/billing"
	"biller/internal/notify"
	"biller/job"
	"biller/ledger"
)

// deliverySettings are the settings of webhooks and mail that are not secrets.
type deliverySettings struct {
	webhookURL string
	mail       notify.MailSettings
	afterRun   time.Duration
}

func (s *deliverySettings) register(f *pflag.FlagSet) {
	f.StringVar(&s.webhookURL, "webhook-url", "", "`URL` to post each event to, signed with BILLER_WEBHOOK_SECRET")
	f.StringVar(&s.mail.From, "mail-from", "", "`ADDRESS` from which customers are mailed, through BILLER_SMTP_URL")
	f.StringVar(&s.mail.Redirect, "mail-redirect", "", "send all mail to this `ADDRESS`")
	namesFlag(f, &s.mail.Off, notify.Kinds, "mail-off", "`KINDS` of mail not to send, such as receipt,price_change")
	f.StringVar(&s.mail.Templates, "mail-templates", "", "`FOLDER` with templates that replace the built-in ones")
	f.DurationVar(&s.afterRun, "deliver-for", time.Minute, "how long a run that has billed goes on delivering")
}

// newDeliverer refuses wrong settings, and touches neither the ledger nor a receiver.
func (a *app) newDeliverer(l *ledger.Ledger) (*job.Deliverer, error) {
	webhook, webhookErr := a.newWebhook()
	mailer, mailErr := a.newMailer()
	d := &job.Deliverer{Ledger: l, Rules: a.rules, Log: a.log, Webhook: webhook, Mailer: mailer}
	return d, errors.Join(webhookErr, mailErr)
}

// newWebhook returns nil if webhooks are not set up.
func (a *app) newWebhook() (*notify.Webhook, error) {
	if a.deliveries.webhookURL == "" {
		return nil, nil
	}
	secrets, err := readSecret("BILLER_WEBHOOK_SECRET")
	if err != nil {
		return nil, err
	}
	return notify.NewWebhook(a.deliveries.webhookURL, secrets)
}

// newMailer returns nil if mail is not set up.
func (a *app) newMailer() (_ *notify.Mailer, err error) {
	s := a.deliveries.mail
	s.Zone = a.zone
	s.URL, err = readSecret("BILLER_SMTP_URL")
	if err != nil || s.URL == "" {
		return nil, err
	}
	s.Links, err = a.linkSigner()
	if err != nil {
		return nil, err
	}
	s.Documents, err = a.documentWriter()
	if err != nil {
		return nil, err
	}
	return notify.NewMailer(s)
}

var errNoChannel = billing.Refuse("there is nothing to deliver through: set BILLER_WEBHOOK_URL or BILLER_SMTP_URL")

// checkDeliveries is doctor's look at the settings. It connects to no receiver.
func (a *app) checkDeliveries(live bool) (findings []job.Finding) {
	add := func(check string, v job.Verdict, detail, fix string) {
		findings = append(findings, job.Finding{Check: check, Verdict: v, Detail: detail, Fix: fix})
	}
	secret, _ := readSecret("BILLER_WEBHOOK_SECRET")
	switch webhook, err := a.newWebhook(); {
	case err != nil:
		add("webhooks", job.Failed, err.Error(), "")
	case webhook != nil:
		add("webhooks", job.Passed, webhook.String(), "")
	case secret != "":
		add("webhooks", job.Warned, "there is a secret, and nowhere to send them", "set BILLER_WEBHOOK_URL")
	}
	switch mailer, err := a.newMailer(); {
	case err != nil:
		add("mail", job.Failed, err.Error(), "")
	case mailer == nil && a.deliveries.mail.From != "":
		add("mail", job.Warned, "there is a sender, and no server", "set BILLER_SMTP_URL")
	case mailer == nil:
	case !live && mailer.Redirect == "":
		add("mail", job.Warned, "a test ledger mails no customer, so all mail is dropped", "set BILLER_MAIL_REDIRECT")
	case live && mailer.Redirect != "":
		add("mail", job.Warned, mailer.String()+", and none to customers", "unset BILLER_MAIL_REDIRECT")
	default:
		add("mail", job.Passed, mailer.String(), "")
	}
	return findings
}
