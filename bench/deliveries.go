package main

import (
	"bytes"
	"encoding/base64"
	"flag"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"sync/atomic"
	"time"

	"github.com/emersion/go-smtp"

	"biller/internal/stripesim"
)

var delivered = flag.Int("delivered", 750, "charges, for deliveries")

const receiverTakes = 200 * time.Millisecond

// deliveries bills a book with a webhook and a receipt for each charge: at Stripe's limits, to see whether they keep
// up, and with no limit, to see by how much.
func deliveries(l *lab) {
	header("Stripe", "Charges/s", "Receipts/s", "Ratio", "Last delivery after the last charge")
	limited := stripesim.Config{Limits: stripesim.DefaultLimits(), Latency: stripesim.TypicalLatency}
	l.timeDeliveries("At its limits", limited)
	l.timeDeliveries("No limit", stripesim.Config{})
}

func (l *lab) timeDeliveries(name string, config stripesim.Config) {
	t := l.newTrial(config)
	defer t.close()
	n := *delivered
	t.subscribeWithDocuments(n)

	r := &receiver{}
	hooks := httptest.NewServer(r)
	defer hooks.Close()
	listener := get(net.Listen("tcp", "127.0.0.1:0"))
	mail := smtp.NewServer(smtp.BackendFunc(func(*smtp.Conn) (smtp.Session, error) { return r, nil }))
	go func() { _ = mail.Serve(listener) }()
	defer mail.Close()
	t.env = append(t.env,
		"BILLER_WEBHOOK_URL="+hooks.URL,
		"BILLER_WEBHOOK_SECRET=whsec_"+base64.StdEncoding.EncodeToString(make([]byte, 32)),
		"BILLER_SMTP_URL=smtp://"+listener.Addr().String(),
		"BILLER_MAIL_FROM=billing@acme.example", "BILLER_MAIL_REDIRECT=staging@acme.example")

	t.run("run")
	t.wantCharged(n)
	if r.paid.Load() != int64(n) || r.mails.Load() != int64(n) {
		must(fmt.Errorf("%d webhooks of a payment and %d mails; want %d of each", r.paid.Load(), r.mails.Load(), n))
	}
	s := t.sim.Stats()
	last := time.Unix(0, r.lastAt.Load())
	charges := float64(n-1) / s.LastPayment.Sub(s.FirstPayment).Seconds()
	receipts := float64(n-1) / last.Sub(s.FirstPayment).Seconds()
	fmt.Printf("| %s | %.1f | %.1f | %.2f | %.1f s |\n",
		name, charges, receipts, receipts/charges, last.Sub(s.LastPayment).Seconds())
}

// receiver takes webhooks and mail, slowly.
type receiver struct{ paid, mails, lastAt atomic.Int64 }

func (r *receiver) take(content io.Reader) []byte {
	body := get(io.ReadAll(content))
	time.Sleep(receiverTakes)
	r.lastAt.Store(time.Now().UnixNano())
	return body
}

func (r *receiver) ServeHTTP(_ http.ResponseWriter, request *http.Request) {
	if bytes.Contains(r.take(request.Body), []byte(`"period.paid"`)) {
		r.paid.Add(1)
	}
}

func (r *receiver) Data(mail io.Reader) error {
	r.take(mail)
	r.mails.Add(1)
	return nil
}

func (*receiver) Reset()                               {}
func (*receiver) Logout() error                        { return nil }
func (*receiver) Mail(string, *smtp.MailOptions) error { return nil }
func (*receiver) Rcpt(string, *smtp.RcptOptions) error { return nil }
