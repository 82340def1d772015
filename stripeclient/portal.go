package stripeclient

import (
	"context"
	"net/http"

	"github.com/stripe/stripe-go/v76"

	"biller/internal/collect"
	"biller/keys"
)

var createPortalSession = endpoint{http.MethodPost, "/v1/billing_portal/sessions", Portal}

// PortalVisit is a customer's visit to Stripe's portal, where they can change their payment method and nothing else.
type PortalVisit struct {
	Customer string
	BackURL  string // for a customer who gives up
	DoneURL  string // for one who has saved a method
}

func (v PortalVisit) params() *stripe.BillingPortalSessionParams {
	return &stripe.BillingPortalSessionParams{
		Customer:  &v.Customer,
		ReturnURL: &v.BackURL,
		FlowData: &stripe.BillingPortalSessionFlowDataParams{
			Type: stripe.String("payment_method_update"),
			AfterCompletion: &stripe.BillingPortalSessionFlowDataAfterCompletionParams{
				Type:     stripe.String("redirect"),
				Redirect: &stripe.BillingPortalSessionFlowDataAfterCompletionRedirectParams{ReturnURL: &v.DoneURL},
			},
		},
	}
}

// PortalProbe names a customer who cannot exist, and needs a client with the access Portal.
var PortalProbe = Probe{
	Permission: "Customer portal: write",
	endpoint:   createPortalSession,
	params:     &stripe.BillingPortalSessionParams{Customer: stripe.String("cus_biller_doctor_missing")},
}

type portalSessionJSON struct {
	URL string `json:"url"`
}

func (s *portalSessionJSON) valid() bool { return s.URL != "" }

// OpenPortal returns the address of a new session in the portal. Whoever has it can act as the customer there.
func (c *Client) OpenPortal(ctx context.Context, visit PortalVisit, key keys.Key) (Secret, error) {
	reply := &portalSessionJSON{}
	err := c.do(ctx, &call{endpoint: createPortalSession, params: visit.params(), key: key, reply: reply})
	return Secret(reply.URL), err
}

type secretIntentJSON struct {
	intentJSON

	ClientSecret string `json:"client_secret"`
}

func (in *secretIntentJSON) valid() bool { return in.intentJSON.valid() && in.ClientSecret != "" }

// IntentWithSecret is Intent, with the secret by which a browser can complete it.
func (c *Client) IntentWithSecret(ctx context.Context, id string) (collect.Intent, Secret, error) {
	reply := &secretIntentJSON{}
	if err := c.do(ctx, &call{endpoint: readIntent, id: id, reply: reply}); err != nil {
		return collect.Intent{}, "", err
	}
	return c.intent(&reply.intentJSON), Secret(reply.ClientSecret), nil
}
