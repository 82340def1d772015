package cli

import (
	"fmt"

	"github.com/spf13/cobra"

	"biller/internal/billing"
	"biller/internal/demo"
)

// addDemoServe gives the demo its flag --serve, which plays another demo in its place.
func (a *app) addDemoServe(cmd *cobra.Command, f *format) {
	var serve bool
	cmd.Flags().BoolVar(&serve, "serve", false,
		"stay up on loopback with the API, customers' pages, stand-ins for Stripe's pages and a mailbox")
	_ = cmd.Flags().SetAnnotation("serve", flagOnly, []string{"true"})
	play := cmd.RunE
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		if !serve {
			return play(cmd, args)
		}
		if len(args) > 0 || cmd.Flags().Changed("prices") {
			return billing.Refuse("--serve has a small book of its own, and takes no file: add to it through the API")
		}
		fmt.Fprintln(a.stderr, "Starting a private PostgreSQL and a simulated Stripe.")
		return demo.Serve(cmd.Context(), a.now(), func(served demo.Served) error {
			return a.print(f, served, func(p *page) { printServed(p, served) })
		})
	}
}

func printServed(p *page, served demo.Served) {
	p.row()
	for _, customer := range served.Pages {
		p.row(customer.Situation, customer.URL)
	}
	p.row("Mailbox", served.Mailbox)
	p.row("API", served.API+"/openapi.json")
	p.row("Token", served.Token)
	p.row()
	p.row(`curl -H "Authorization: Bearer ` + served.Token + `" ` + served.API + "/v1/entitlements")
	p.row()
	p.row("Ctrl-C stops it, and leaves nothing behind.")
}
