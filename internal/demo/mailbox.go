package demo

import (
	_ "embed"
	"errors"
	"html/template"
	"io"
	"mime"
	"mime/multipart"
	"net/http"
	"net/mail"
	"regexp"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/emersion/go-smtp"
)

const (
	maxMails     = 200
	maxMailBytes = 10 << 20
)

var (
	//go:embed mailbox.html
	mailboxText string
	mailboxPage = template.Must(template.New("mailbox").Parse(mailboxText))
	linkPattern = regexp.MustCompile(`http://127\.0\.0\.1:\S+`)
)

// mailbox takes mail by SMTP, and shows the latest on a page. Both are on loopback.
type mailbox struct {
	smtp *smtp.Server
	web  *http.Server

	mu    sync.Mutex
	mails []letter // newest first
}

// letter is the text of a mail, with the names of its attachments.
type letter struct {
	Subject, Text, Link string
	Files               []string
}

func openMailbox() (*mailbox, error) {
	smtpListener, err := listenOnLoopback()
	if err != nil {
		return nil, err
	}
	webListener, err := listenOnLoopback()
	if err != nil {
		return nil, errors.Join(err, smtpListener.Close())
	}
	b := &mailbox{}
	b.smtp = smtp.NewServer(smtp.BackendFunc(func(*smtp.Conn) (smtp.Session, error) { return b, nil }))
	b.smtp.Addr = smtpListener.Addr().String()
	b.smtp.MaxMessageBytes = maxMailBytes
	b.web = &http.Server{Addr: webListener.Addr().String(), Handler: b, ReadHeaderTimeout: time.Minute}
	go func() { _ = b.smtp.Serve(smtpListener) }()
	go func() { _ = b.web.Serve(webListener) }()
	return b, nil
}

func (b *mailbox) close() {
	_ = b.smtp.Close()
	_ = b.web.Close()
}

func (b *mailbox) ServeHTTP(w http.ResponseWriter, _ *http.Request) {
	b.mu.Lock()
	mails := slices.Clone(b.mails)
	b.mu.Unlock()
	_ = mailboxPage.Execute(w, mails) // this fails only if the browser has left
}

// The mailbox is its own smtp.Session, and takes mail from anyone to anyone.

func (*mailbox) Reset()                               {}
func (*mailbox) Logout() error                        { return nil }
func (*mailbox) Mail(string, *smtp.MailOptions) error { return nil }
func (*mailbox) Rcpt(string, *smtp.RcptOptions) error { return nil }

func (b *mailbox) Data(data io.Reader) error {
	message, err := mail.ReadMessage(data)
	if err != nil {
		return err
	}
	var l letter
	l.Subject, err = new(mime.WordDecoder).DecodeHeader(message.Header.Get("Subject"))
	if err != nil {
		return err
	}
	if err := l.read(message.Header.Get("Content-Type"), message.Body); err != nil {
		return err
	}
	l.Link = linkPattern.FindString(l.Text)

	b.mu.Lock()
	defer b.mu.Unlock()
	b.mails = slices.Insert(b.mails, 0, l)
	b.mails = b.mails[:min(len(b.mails), maxMails)]
	return nil
}

// read takes in one part of a mail, and the parts within it.
func (l *letter) read(contentType string, body io.Reader) error {
	mediaType, parameters, err := mime.ParseMediaType(contentType)
	if err != nil {
		return err
	}
	if mediaType == "text/plain" {
		text, err := io.ReadAll(body)
		l.Text = string(text)
		return err
	}
	if !strings.HasPrefix(mediaType, "multipart/") {
		return nil
	}
	parts := multipart.NewReader(body, parameters["boundary"])
	for {
		part, err := parts.NextPart()
		if errors.Is(err, io.EOF) {
			return nil
		} else if err != nil {
			return err
		}
		if name := part.FileName(); name != "" {
			l.Files = append(l.Files, name)
		} else if err := l.read(part.Header.Get("Content-Type"), part); err != nil {
			return err
		}
	}
}
