package notify

import (
	"context"
	"errors"
	"fmt"
	"net/url"
	"strconv"

	"github.com/wneessen/go-mail"
	"github.com/wneessen/go-mail/smtp"

	"biller/internal/billing"
)

// MailConcurrency is how many connections a process has to the SMTP server.
const MailConcurrency = 8

// server is an SMTP server, with the connections to it that are idle.
type server struct {
	client *mail.Client
	idle   chan *smtp.Client
}

func newServer(address string) (*server, error) {
	// The parser's own message would quote the password.
	wrong := billing.Refuse("BILLER_SMTP_URL must be smtp://user:password@host:587 or smtps://…:465, " +
		"with special characters percent-encoded")
	u, err := url.Parse(address)
	if err != nil || u.Hostname() == "" || u.Scheme != "smtp" && u.Scheme != "smtps" || u.RawQuery != "" {
		return nil, wrong
	}
	port := 587
	auth := mail.SMTPAuthAutoDiscover
	options := []mail.Option{mail.WithTimeout(Timeout)}
	switch {
	case u.Scheme == "smtps":
		port = 465
		options = append(options, mail.WithSSL())
	case isLoopback(u.Hostname()):
		auth = mail.SMTPAuthPlainNoEnc
		options = append(options, mail.WithTLSPolicy(mail.NoTLS))
	default:
		options = append(options, mail.WithTLSPolicy(mail.TLSMandatory))
	}
	if u.Port() != "" {
		port, _ = strconv.Atoi(u.Port()) // the library refuses what is out of range
	}
	options = append(options, mail.WithPort(port))
	if password, _ := u.User.Password(); u.User != nil {
		options = append(options, mail.WithSMTPAuth(auth))
		options = append(options, mail.WithUsername(u.User.Username()), mail.WithPassword(password))
	}
	client, err := mail.NewClient(u.Hostname(), options...)
	if err != nil {
		return nil, wrong
	}
	return &server{client, make(chan *smtp.Client, MailConcurrency)}, nil
}

// send returns when ctx ends. The library heeds no context once it has dialed, so it is left to its own timeout.
func (s *server) send(ctx context.Context, message *mail.Msg) error {
	result := make(chan error, 1)
	go func() { result <- s.exchange(ctx, message) }()
	select {
	case err := <-result:
		return err
	case <-ctx.Done():
		return fmt.Errorf("%w: %w", ErrUnreachable, ctx.Err())
	}
}

func (s *server) exchange(ctx context.Context, message *mail.Msg) (err error) {
	defer func() {
		if recover() != nil { // on this goroutine, a panic would end a billing run
			err = errors.New("the SMTP library panicked")
		}
	}()
	connection, err := s.connect(ctx)
	if err != nil {
		return fmt.Errorf("%w: %w", ErrUnreachable, err)
	}
	err = s.client.SendWithSMTPClient(connection, message)
	if err != nil {
		_ = connection.Close()
		if message.IsDelivered() {
			return nil
		}
		return classify(err)
	}
	select {
	case s.idle <- connection:
	default:
		_ = s.client.CloseWithSMTPClient(connection)
	}
	return nil
}

// connect prefers an idle connection, unless the server has closed it, as many do after some number of messages.
func (s *server) connect(ctx context.Context) (*smtp.Client, error) {
	select {
	case connection := <-s.idle:
		if connection.UpdateDeadline(Timeout) == nil && connection.Noop() == nil {
			return connection, nil
		}
		_ = connection.Close()
	default:
	}
	return s.client.DialToSMTPClientWithContext(ctx)
}

func (s *server) closeIdle() {
	for {
		select {
		case connection := <-s.idle:
			go func() { _ = s.client.CloseWithSMTPClient(connection) }()
		default:
			return
		}
	}
}

// classify keeps the step and the codes of a failure. It leaves out the server's words, which often quote the address.
func classify(err error) error {
	failure, ok := errors.AsType[*mail.SendError](err)
	if !ok {
		return ErrUnreachable
	}
	code := failure.ErrorCode()
	answer := oneLine(fmt.Sprintf("%s: SMTP %d %s", failure.Reason, code, failure.EnhancedStatusCode()))
	switch {
	case code == 0:
		return fmt.Errorf("%w: %s: no answer", ErrUnreachable, failure.Reason)
	case code == 421 || failure.Reason == mail.ErrSMTPMailFrom:
		return fmt.Errorf("%w: %s", ErrUnreachable, answer)
	case code >= 500:
		return fmt.Errorf("%w: %s", ErrRefused, answer)
	default:
		return errors.New(answer)
	}
}
