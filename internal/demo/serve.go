package demo

import (
	"context"
	"crypto/rand"
	_ "embed"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"os/exec"
	"strings"
	"syscall"
	"time"

	"biller/internal/link"
	"biller/internal/stripesim"
)

//go:embed serve_prices.yaml
var servedPrices string

// servedCustomers each have a monthly subscription, whose renewal meets a different answer from the bank.
var servedCustomers = []struct{ id, name, declineCode, situation string }{
	{"globex", "Globex", "insufficient_funds", "Card declined"},
	{"initech", "Initech", "authentication_required", "Needs 3-D Secure"},
	{"umbrella", "Umbrella", "", "Paid up"},
}

// Served says where the parts of a served demo are.
type Served struct {
	API     string       `json:"api"`
	Token   string       `json:"token"`
	Mailbox string       `json:"mailbox"`
	Pages   []ServedPage `json:"pages"`
}

// ServedPage is a customer's link.
type ServedPage struct {
	Situation string `json:"situation"`
	URL       string `json:"url"`
}

// servedDemo is a stage with a mailbox, and the settings of the customer's page.
type servedDemo struct {
	*stage
	mailbox *mailbox
	address string
	links   link.Signer
}

// Serve keeps `biller serve` up on loopback until ctx ends, on a small book that has just been billed.
// It calls ready once the server answers. The running executable must be biller.
func Serve(ctx context.Context, now time.Time, ready func(Served) error) error {
	// Thirty-one days are a month or a little more, so exactly one renewal has fallen due by now.
	stage, err := newStage(ctx, now.UTC().AddDate(0, 0, -31))
	if err != nil {
		return err
	}
	defer stage.close()
	d := &servedDemo{stage: stage}
	d.mailbox, err = openMailbox()
	if err != nil {
		return err
	}
	defer d.mailbox.close()
	d.address, err = freeAddress()
	if err != nil {
		return err
	}
	d.links = link.Signer{PublicURL: "http://" + d.address, Secret: rand.Text() + rand.Text()}

	if err := d.billTwoMonths(ctx, now); err != nil {
		return err
	}
	token, err := d.say(d.configured(ctx, "token", "create", "demo", "--scope", "read,write,usage,refund"))
	if err != nil {
		return err
	}
	return d.serve(ctx, func() error { return ready(d.describe(token)) })
}

func listenOnLoopback() (net.Listener, error) { return net.Listen("tcp", "127.0.0.1:0") }

// freeAddress is chosen before the server starts, since the links in the first mails have to name it.
func freeAddress() (string, error) {
	listener, err := listenOnLoopback()
	if err != nil {
		return "", err
	}
	return listener.Addr().String(), listener.Close()
}

// configured is command with mail and the page set up.
func (d *servedDemo) configured(ctx context.Context, args ...string) *exec.Cmd {
	cmd := d.command(ctx, args...)
	cmd.Env = append(cmd.Env,
		"BILLER_PUBLIC_URL="+d.links.PublicURL,
		"BILLER_LINK_SECRET="+d.links.Secret,
		"STRIPE_PUBLISHABLE_KEY=pk_test_demo",
		"STRIPE_JS_URL=http://"+d.stripe.Addr+stripesim.ScriptPath,
		"BILLER_SMTP_URL=smtp://"+d.mailbox.smtp.Addr,
		"BILLER_MAIL_FROM=Acme <billing@acme.example>",
		"BILLER_MAIL_REDIRECT=demo@acme.example",
	)
	return cmd
}

func (d *servedDemo) billTwoMonths(ctx context.Context, now time.Time) error {
	customers := "id,name,email\n"
	subscriptions := "id,customer,payment_method,plan,amount,currency,interval,start,items\n"
	for _, c := range servedCustomers {
		customers += fmt.Sprintf("cus_%[1]s,%[2]s,accounts@%[1]s.example\n", c.id, c.name)
		subscriptions += fmt.Sprintf("%[1]s,cus_%[1]s,pm_%[1]s,Pro,49,eur,month,%[2]s,seats:3 api-calls\n",
			c.id, d.sim.Now().UTC().Format(time.DateOnly))
	}
	for _, step := range []struct{ command, input string }{
		{"migrate", ""},
		{"apply -", servedPrices},
		{"customer import -", customers},
		{"import -", subscriptions},
		{"run", ""},
	} {
		cmd := d.configured(ctx, strings.Fields(step.command)...)
		cmd.Stdin = strings.NewReader(step.input)
		if err := finish(cmd, nil); err != nil {
			return err
		}
	}
	for _, c := range servedCustomers {
		d.sim.SetMethod("pm_"+c.id, stripesim.Method{DeclineCode: c.declineCode})
	}
	d.sim.SetClock(now)
	return finish(d.configured(ctx, "run", "--usage-grace", "0s"), nil)
}

func (d *servedDemo) describe(token string) Served {
	served := Served{API: d.links.PublicURL, Token: token, Mailbox: "http://" + d.mailbox.web.Addr}
	until := d.sim.Now().Add(link.Lifetime)
	for _, c := range servedCustomers {
		served.Pages = append(served.Pages, ServedPage{c.situation, d.links.URL("cus_"+c.id, until)})
	}
	return served
}

// serve runs the server until ctx ends, which is no error.
func (d *servedDemo) serve(ctx context.Context, ready func() error) error {
	serving, stop := context.WithCancel(ctx)
	defer stop()
	cmd := d.configured(serving, "serve", "--listen", d.address)
	cmd.Cancel = func() error { return cmd.Process.Signal(syscall.SIGTERM) }
	ended := make(chan error, 1)
	go func() {
		ended <- finish(cmd, nil)
		stop()
	}()

	if d.keepTime(serving, d.answers) {
		if err := ready(); err != nil {
			stop()
			return errors.Join(err, <-ended)
		}
		d.keepTime(serving, func(context.Context) bool { return false })
	}
	err := <-ended
	if ctx.Err() != nil {
		return nil
	}
	return err
}

// keepTime moves the simulator's clock along with the server's. It reports whether done held before ctx ended.
func (d *servedDemo) keepTime(ctx context.Context, done func(context.Context) bool) bool {
	ticker := time.NewTicker(100 * time.Millisecond)
	defer ticker.Stop()
	last := time.Now()
	for !done(ctx) {
		select {
		case <-ctx.Done():
			return false
		case now := <-ticker.C:
			d.sim.Advance(now.Sub(last))
			last = now
		}
	}
	return true
}

func (d *servedDemo) answers(ctx context.Context) bool {
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, d.links.PublicURL+"/healthz", http.NoBody)
	if err != nil {
		return false
	}
	response, err := http.DefaultClient.Do(request)
	if err != nil {
		return false
	}
	defer response.Body.Close()
	_, _ = io.Copy(io.Discard, response.Body)
	return response.StatusCode == http.StatusOK
}
