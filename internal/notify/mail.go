package notify

import (
	"bytes"
	"cmp"
	"context"
	"crypto/sha256"
	"fmt"
	netmail "net/mail"
	"slices"
	"strings"
	"time"

	"github.com/wneessen/go-mail"

	"biller/internal/billing"
	"biller/internal/document"
	"biller/internal/link"
)

// MailSettings say how to mail customers.
type MailSettings struct {
	URL       string // of the SMTP server; a secret
	From      string
	Redirect  string // if set, all mail goes here
	Off       []Kind
	Templates string // a folder, or empty for the built-in ones
	Links     link.Signer
	Documents *document.Writer
	Zone      *time.Location // in which instants are given as days; nil is UTC
}

// Mailer writes and sends mail. It is safe for concurrent use.
type Mailer struct {
	MailSettings
	from, redirect *netmail.Address
	templates      map[Kind]*template
	server         *server
}

// NewMailer checks the settings and the templates, and sends nothing.
func NewMailer(s MailSettings) (m *Mailer, err error) {
	m = &Mailer{MailSettings: s}
	m.server, err = newServer(s.URL)
	if err != nil {
		return nil, err
	}
	m.from, err = netmail.ParseAddress(s.From)
	if err != nil {
		return nil, billing.Refuse("BILLER_MAIL_FROM must be an address, such as `Acme <billing@acme.example>`")
	}
	if s.Redirect != "" {
		m.redirect, err = netmail.ParseAddress(s.Redirect)
	}
	if err != nil {
		return nil, billing.Refuse("BILLER_MAIL_REDIRECT must be one address, such as staging@acme.example")
	}
	m.templates, err = loadTemplates(s.Templates)
	if err != nil {
		return nil, billing.Refuse("BILLER_MAIL_TEMPLATES: %w", err)
	}
	return m, nil
}

// String describes the settings, without the password.
func (m *Mailer) String() string {
	text := "from " + m.from.Address + " through " + m.server.client.ServerAddr()
	if m.redirect != nil {
		text += ", all to " + m.redirect.Address
	}
	return text
}

// Rest closes the connections that are idle. The Mailer can still be used.
func (m *Mailer) Rest() { m.server.closeIdle() }

// Send sends the mail that an event calls for. No error has the customer's name or address in it.
func (m *Mailer) Send(ctx context.Context, f *Facts) error {
	kind := f.kind()
	switch {
	case kind == "" || slices.Contains(m.Off, kind):
		return ErrNoMail
	case f.Adopted:
		return Dropped("its payment was adopted after a restore, and so has had its mail")
	case !f.isStillTrue(kind):
		return Dropped("it is no longer true")
	}
	to, err := m.recipient(f)
	if err != nil {
		return err
	}
	if kind.hasDocument() && f.AwaitsNumber {
		return ErrAwaitsNumber
	}
	message, err := m.compose(kind, f, to)
	if err != nil {
		return err
	}
	return m.server.send(ctx, message)
}

func (m *Mailer) recipient(f *Facts) (*netmail.Address, error) {
	to, err := netmail.ParseAddress(f.Address)
	switch {
	case f.Address == "":
		return nil, Dropped("the customer has no address")
	case err != nil:
		return nil, Dropped("the customer's address is not valid")
	case m.redirect != nil:
		return m.redirect, nil
	case !f.Live:
		return nil, Dropped("a test ledger mails nobody but BILLER_MAIL_REDIRECT")
	default:
		return &netmail.Address{Name: f.Name, Address: to.Address}, nil
	}
}

func (m *Mailer) compose(kind Kind, f *Facts, to *netmail.Address) (*mail.Msg, error) {
	letter := m.letterOf(kind, f)
	words, err := m.templates[kind].write(letter)
	if err != nil {
		return nil, err
	}
	message := mail.NewMsg(mail.WithNoDefaultUserAgent())
	message.FromMailAddress(m.from)
	message.ToMailAddress(to)
	if contact, err := netmail.ParseAddress(f.Seller.Email); err == nil {
		message.SetAddrHeaderFromMailAddress(mail.HeaderReplyTo, contact)
	}
	// A mail reader would decode an encoded word, so a plan that is named like one must not look like it.
	message.Subject(strings.ReplaceAll(words.subject, "=?", "= ?"))
	message.SetMessageIDWithValue(m.messageID(kind, f))
	message.SetGenHeader("Auto-Submitted", "auto-generated")
	message.SetGenHeader("X-Biller-Kind", string(kind))
	message.SetBodyString(mail.TypeTextPlain, words.text)
	message.AddAlternativeString(mail.TypeTextHTML, words.html)
	if letter.Attached {
		err = m.attach(message, f.Document)
	}
	return message, err
}

// messageID is the same for each try. A receipt's follows from its charge, and so outlasts a restore.
func (m *Mailer) messageID(kind Kind, f *Facts) string {
	name := f.EventID
	if kind == Receipt {
		name = cmp.Or(f.Event.ChargeID, name)
	}
	sum := sha256.Sum256([]byte(name))
	domain := m.from.Address[strings.LastIndex(m.from.Address, "@")+1:]
	return fmt.Sprintf("%s.%x@%s", kind, sum[:16], domain)
}

// attach adds the PDF and the UBL. HTML, which takes any text, stands in for a PDF that cannot be written.
func (m *Mailer) attach(message *mail.Msg, d *document.Document) error {
	add := func(format document.Format) error {
		var file bytes.Buffer
		if err := m.Documents.Write(&file, d, format); err != nil {
			return err
		}
		mediaType := mail.WithFileContentType(mail.ContentType(format.MediaType()))
		return message.AttachReader(d.Number+format.Extension(), &file, mediaType)
	}
	if add(document.PDF) != nil && add(document.HTML) != nil {
		return fmt.Errorf("the document %s cannot be written: `biller invoice download` says why", d.Number)
	}
	_ = add(document.UBL) // a seller without a tax ID has none
	return nil
}
