package cli

import (
	"net/http"
	"os"

	"biller/internal/customerpage"
	"biller/internal/httpapi"
)

// customerPage is nil unless links are set up.
func customerPage(server *httpapi.Config) (http.Handler, error) {
	if !server.Links.IsSet() {
		return nil, nil //nolint:nilnil // a server need not have a page
	}
	l, err := server.Open(customerpage.Connections)
	if err != nil {
		return nil, err
	}
	publishableKey := os.Getenv("STRIPE_PUBLISHABLE_KEY")
	if publishableKey == "" {
		server.Log.Warn("STRIPE_PUBLISHABLE_KEY is not set, so the customer's page offers no 3-D Secure")
	}
	return customerpage.New(customerpage.Config{
		Ledger: l, NewJob: server.NewJob, Rules: server.Rules, Log: server.Log,
		Links: server.Links, Documents: server.Documents,
		PublishableKey: publishableKey, StandInScript: os.Getenv("STRIPE_JS_URL"),
	})
}
