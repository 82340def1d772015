package notify

import (
	"bytes"
	"context"
	"encoding/base64"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"strconv"
	"strings"
	"time"

	standardwebhooks "github.com/standard-webhooks/standard-webhooks/libraries/go"

	"biller/internal/billing"
)

// WebhookConcurrency is how many requests a process has in flight.
const WebhookConcurrency = 16

// minSecretLength is in bytes, as Standard Webhooks has it.
const minSecretLength = 24

// Webhook posts events to one endpoint. It is safe for concurrent use.
type Webhook struct {
	endpoint *url.URL
	signers  []*standardwebhooks.Webhook
	client   *http.Client
}

// NewWebhook checks the settings, and sends nothing. secrets has one secret, or during a rotation two with a space
// between them.
func NewWebhook(address, secrets string) (*Webhook, error) {
	endpoint, err := url.Parse(address)
	switch {
	case err != nil || endpoint.Hostname() == "" || endpoint.Scheme != "https" && endpoint.Scheme != "http":
		return nil, billing.Refuse("BILLER_WEBHOOK_URL must be a URL such as https://app.acme.example/webhooks")
	case endpoint.Scheme == "http" && !isLoopback(endpoint.Hostname()):
		return nil, billing.Refuse("BILLER_WEBHOOK_URL must be https, except on loopback")
	}
	signers, err := parseSecrets(secrets)
	if err != nil {
		return nil, err
	}
	client := &http.Client{
		Timeout: Timeout,
		Transport: &http.Transport{
			Proxy:               http.ProxyFromEnvironment,
			MaxIdleConnsPerHost: WebhookConcurrency,
			IdleConnTimeout:     30 * time.Second,
		},
		CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse },
	}
	return &Webhook{endpoint, signers, client}, nil
}

func parseSecrets(text string) (signers []*standardwebhooks.Webhook, err error) {
	wrong := billing.Refuse("BILLER_WEBHOOK_SECRET must be one secret, or two with a space between them, "+
		"each of %d bytes or more in base64: `echo whsec_$(openssl rand -base64 32)` makes one", minSecretLength)
	secrets := strings.Fields(text)
	if len(secrets) == 0 || len(secrets) > 2 {
		return nil, wrong
	}
	for _, secret := range secrets {
		key, err := base64.StdEncoding.DecodeString(strings.TrimPrefix(secret, "whsec_"))
		if err != nil || len(key) < minSecretLength {
			return nil, wrong
		}
		signer, err := standardwebhooks.NewWebhookRaw(key)
		if err != nil {
			return nil, wrong
		}
		signers = append(signers, signer)
	}
	return signers, nil
}

// String describes the settings. It leaves out the URL's path, which may hold a token.
func (w *Webhook) String() string {
	text := "to " + w.endpoint.Scheme + "://" + w.endpoint.Host
	if len(w.signers) > 1 {
		text += ", signed with two secrets"
	}
	return text
}

// Send posts one event.
func (w *Webhook) Send(ctx context.Context, id string, body []byte) error {
	request, err := http.NewRequestWithContext(ctx, http.MethodPost, w.endpoint.String(), bytes.NewReader(body))
	if err != nil {
		return err
	}
	if err := w.sign(request.Header, id, body); err != nil {
		return err
	}
	request.Header.Set("Content-Type", "application/json")
	request.Header.Set("User-Agent", "biller")
	response, err := w.client.Do(request)
	if err != nil {
		return fmt.Errorf("%w: %w", ErrUnreachable, errors.Unwrap(err)) // the outer error quotes the URL
	}
	defer response.Body.Close()
	_, _ = io.CopyN(io.Discard, response.Body, 64<<10) // so that the connection can be used again
	switch code := response.StatusCode; code {
	case http.StatusTooManyRequests, http.StatusBadGateway, http.StatusServiceUnavailable, http.StatusGatewayTimeout:
		return fmt.Errorf("%w: HTTP %d", ErrUnreachable, code)
	default:
		if code/100 != 2 {
			return fmt.Errorf("HTTP %d", code)
		}
		return nil
	}
}

// sign takes the real time even in a rehearsal, since the receiver holds it against its own clock.
func (w *Webhook) sign(header http.Header, id string, body []byte) error {
	now := time.Now()
	var signatures []string
	for _, signer := range w.signers {
		signature, err := signer.Sign(id, now, body)
		if err != nil {
			return err
		}
		signatures = append(signatures, signature)
	}
	header.Set(standardwebhooks.HeaderWebhookID, id)
	header.Set(standardwebhooks.HeaderWebhookTimestamp, strconv.FormatInt(now.Unix(), 10))
	header.Set(standardwebhooks.HeaderWebhookSignature, strings.Join(signatures, " "))
	return nil
}
