package acceptance

import (
	"crypto/tls"
	"encoding/base64"
	"errors"
	"io"
	"mime"
	"mime/multipart"
	"net"
	"net/mail"
	"slices"
	"strings"
	"sync"
	"sync/atomic"

	"github.com/emersion/go-sasl"
	"github.com/emersion/go-smtp"

	"biller/internal/billertest"
)

// mailbox is an SMTP server on loopback. It refuses for good an address that has "unknown" in it.
type mailbox struct {
	mu     sync.Mutex
	mails  []*received
	isBusy atomic.Bool
}

// received is one mail, taken apart.
type received struct {
	to         []string
	header     mail.Header
	text, html string
	files      map[string]string
}

func receiveMail(w *billertest.World) *mailbox { return receiveMailOver(w, nil) }

// receiveMailOver is receiveMail with TLS from the first byte, unless config is nil.
func receiveMailOver(w *billertest.World, config *tls.Config) *mailbox {
	box := &mailbox{}
	server := smtp.NewServer(smtp.BackendFunc(func(*smtp.Conn) (smtp.Session, error) {
		return &mailSession{box: box}, nil
	}))
	server.AllowInsecureAuth = true
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	w.Must(err)
	scheme := "smtp"
	if config != nil {
		scheme = "smtps"
		listener = tls.NewListener(listener, config)
	}
	go func() { _ = server.Serve(listener) }()
	w.T.Cleanup(func() { _ = server.Close() })
	w.Env["BILLER_SMTP_URL"] = scheme + "://acme:p%40ss@" + listener.Addr().String()
	w.Env["BILLER_MAIL_FROM"] = "Acme <billing@acme.example>"
	w.Env["BILLER_MAIL_REDIRECT"] = "staging@acme.example"
	return box
}

// take returns the mails since it was last called, by kind.
func (b *mailbox) take() []*received {
	b.mu.Lock()
	defer b.mu.Unlock()
	mails := b.mails
	b.mails = nil
	slices.SortFunc(mails, func(a, b *received) int { return strings.Compare(a.kind(), b.kind()) })
	return mails
}

// want takes the mails, which must be of these kinds.
func (b *mailbox) want(w *billertest.World, kinds ...string) []*received {
	w.T.Helper()
	mails := b.take()
	if got := mapped(mails, (*received).kind); !slices.Equal(got, kinds) {
		w.T.Fatalf("the mails are %v, want %v\n%s", got, kinds, w.OK("deliver", "list").Stdout)
	}
	return mails
}

func (m *received) kind() string { return m.header.Get("X-Biller-Kind") }

func (m *received) says(w *billertest.World, texts ...string) {
	w.T.Helper()
	for _, text := range texts {
		if !strings.Contains(m.text, text) || !strings.Contains(m.html, text) {
			w.T.Errorf("the mail does not say %q both ways:\n%s", text, m.text)
		}
	}
}

func (m *received) readPart(contentType, fileName string, body io.Reader) error {
	mediaType, parameters, err := mime.ParseMediaType(contentType)
	if err != nil {
		return err
	}
	if strings.HasPrefix(mediaType, "multipart/") {
		return m.readParts(multipart.NewReader(body, parameters["boundary"]))
	}
	if fileName != "" {
		body = base64.NewDecoder(base64.StdEncoding, body)
	}
	content, err := io.ReadAll(body)
	switch {
	case fileName != "":
		m.files[fileName] = string(content)
	case mediaType == "text/html":
		m.html = string(content)
	default:
		m.text = string(content)
	}
	return err
}

func (m *received) readParts(parts *multipart.Reader) error {
	for {
		part, err := parts.NextPart()
		if errors.Is(err, io.EOF) {
			return nil
		}
		if err == nil {
			err = m.readPart(part.Header.Get("Content-Type"), part.FileName(), part)
		}
		if err != nil {
			return err
		}
	}
}

type mailSession struct {
	box      *mailbox
	loggedIn bool
	to       []string
}

func (s *mailSession) Reset()                   { s.to = nil }
func (s *mailSession) Logout() error            { return nil }
func (s *mailSession) AuthMechanisms() []string { return []string{sasl.Plain} }

func (s *mailSession) Auth(string) (sasl.Server, error) {
	return sasl.NewPlainServer(func(_, user, password string) error {
		s.loggedIn = user == "acme" && password == "p@ss"
		return nil
	}), nil
}

func (s *mailSession) Mail(string, *smtp.MailOptions) error {
	if !s.loggedIn {
		return smtp.ErrAuthRequired
	}
	return nil
}

func (s *mailSession) Rcpt(to string, _ *smtp.RcptOptions) error {
	switch {
	case s.box.isBusy.Load():
		return &smtp.SMTPError{Code: 451, Message: "try " + to + " later"}
	case strings.Contains(to, "unknown"):
		return &smtp.SMTPError{Code: 550, Message: "there is no " + to}
	}
	s.to = append(s.to, to)
	return nil
}

func (s *mailSession) Data(data io.Reader) error {
	message, err := mail.ReadMessage(data)
	if err != nil {
		return err
	}
	m := &received{to: s.to, header: message.Header, files: map[string]string{}}
	if err := m.readPart(message.Header.Get("Content-Type"), "", message.Body); err != nil {
		return err
	}
	s.box.mu.Lock()
	defer s.box.mu.Unlock()
	s.box.mails = append(s.box.mails, m)
	return nil
}
