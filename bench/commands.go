package main

import (
	"crypto/md5"
	"flag"
	"fmt"
	"net/http"
	"strconv"
	"strings"
	"time"
)

var commandSizes = flag.String("commands", "1000,1000000", "subscriptions in a smaller and a larger book, for commands")

// everydayCommands each touch one subscription, one page of a list or nothing. They run in this order.
// SUB is a subscription that has paid each month, and CUS its customer. OWING has a declined invoice, and NEXT is
// the number of the next one.
var everydayCommands = []string{
	"migrate",
	"doctor",
	"status",
	"status --format prometheus",
	"run --dry-run --subscription SUB",
	"run --subscription SUB",
	"run",
	"apply PRICES",
	"price list",
	"subscription show SUB",
	"subscription show CHARGE",
	"subscription show INTENT",
	"subscription list --limit 100",
	"subscription list --customer CUS",
	"subscription list --standing held --limit 100",
	"subscription list --plan Team --limit 100",
	"subscription add sub_new --customer CUS --amount 5 --currency eur --interval month --start 2027-04-01",
	"subscription change SUB --quantity 30 --prorate",
	"subscription item set SUB --price calls",
	"subscription adjust SUB --amount 5 --description Setup",
	"subscription pause sub_new",
	"subscription resume sub_new",
	"subscription hold sub_new",
	"subscription release sub_new",
	"subscription cancel sub_new",
	"subscription retry OWING",
	"subscription waive OWING --dry-run",
	"usage import EVENTS",
	"usage show SUB",
	"usage list SUB",
	"usage void SUB --event e1",
	"charge CUS --amount 12 --currency eur --payment-method pm_card --description Setup --request-id order-1",
	"invoice refund NEXT --amount 1 --request-id refund-1",
	"invoice show 2026-000100",
	"invoice show SUB:2026-06-DAY",
	"invoice credit OWING:2027-02-OWED --amount 1 --description Goodwill --request-id credit-1 --dry-run",
	"invoice list --limit 100",
	"invoice list --customer CUS",
	"invoice list --state dunning --limit 100",
	"invoice list --state voided --limit 100",
	"invoice list --overdue --limit 100",
	"invoice download 2026-000100 --format pdf --output OUTPUT",
	"invoice download 2026-000100 --format html --output OUTPUT",
	"customer show CUS",
	"customer list --limit 100",
	"customer set CUS --city Berlin",
	"customer erase CUS --dry-run",
	"events --limit 100",
	"events --subscription SUB",
	"events --customer CUS",
	"events --type subscription.held",
	"events --from 2027-03-01 --limit 100",
	"deliver list",
	"token list",
	"reconcile exceptions",
	"halt --reason Test",
	"resume --reason Test",
}

var everydayRoutes = []string{
	"GET subscriptions",
	"GET subscriptions?customer=CUS",
	"GET subscriptions?standing=held",
	"GET subscriptions/SUB",
	"GET subscriptions/SUB/usage",
	"GET subscriptions/SUB/entitlement",
	`POST subscriptions/SUB/preview {"quantity": 40}`,
	`POST subscriptions/SUB/change {"quantity": 40}`,
	`POST subscriptions/SUB/adjust {"amount_minor": 700, "description": "Training"}`,
	`POST subscriptions/SUB/pause {}`,
	"GET invoices",
	"GET invoices?customer=CUS",
	"GET invoices?state=dunning",
	"GET invoices?state=voided",
	"GET invoices?overdue=true",
	"GET invoices/2026-000100",
	"GET invoices/2026-000100/document?format=pdf",
	"GET customers",
	"GET customers/CUS",
	"GET customers/CUS/entitlements",
	"GET entitlements",
	"GET events",
	"GET events?subscription=SUB",
	"GET events?customer=CUS",
	"GET events?type=subscription.held",
}

// commands times what operators and applications do all day, on two books with a year of history.
// None of it should take longer on the larger.
func commands(l *lab) {
	sizes := numbers(*commandSizes)
	small, large := l.timeEverydayWork(sizes[0]), l.timeEverydayWork(sizes[1])
	header("Command or route", fmt.Sprintf("ms, %d", sizes[0]), fmt.Sprintf("ms, %d", sizes[1]), "Peak MB")
	for i, s := range small {
		fmt.Printf("| `%s` | %d | %d | %d |\n",
			s.command, s.wall.Milliseconds(), large[i].wall.Milliseconds(), large[i].peakMB)
	}
}

func (l *lab) timeEverydayWork(n int) (results []commandResult) {
	t := l.newYearOfBilling(n)
	defer t.close()
	t.exec(`UPDATE accounts SET due_at = '2027-03-02' WHERE due_at < '2027-03-02'`) // so that a run has nothing to do
	t.run("run")
	names := t.everydayNames()
	for _, command := range everydayCommands {
		results = append(results, commandResult{command, t.run(strings.Fields(names.Replace(command))...)})
	}
	s := t.serve()
	defer s.stop()
	for i, route := range everydayRoutes {
		method, rest, _ := strings.Cut(names.Replace(route), " ")
		path, body, _ := strings.Cut(rest, " ")
		key := ""
		if method == http.MethodPost {
			key = fmt.Sprint("request-", i)
		}
		started := time.Now()
		s.send(method, "/v1/"+path, key, body)
		results = append(results, commandResult{route, usage{wall: time.Since(started)}})
	}
	return results
}

// everydayNames fills in the capitals of the commands and routes.
func (t *trial) everydayNames() *strings.Replacer {
	// These numbers have the subscriptions that report.sql says.
	paying, owing := subscriptionNumbered(2), subscriptionNumbered(4)
	value := func(query, id string) (text string) {
		must(t.db.QueryRowContext(t.ctx, query, id).Scan(&text))
		return text
	}
	const day = `SELECT to_char(start, 'DD') FROM subscriptions WHERE id = $1`
	const prices = `prices:
  - {id: calls, name: Calls, currency: eur, interval: month, meter: calls, unit_amount: "0.01"}`
	events := "id,subscription,meter,quantity,at\ne1," + paying + ",calls,5,2027-03-01T08:00:00Z\n"
	return strings.NewReplacer(
		"SUB", paying,
		"DAY", value(day, paying),
		"CUS", value(`SELECT customer FROM subscriptions WHERE id = $1`, paying),
		"CHARGE", value(`SELECT min(charge_id) FROM invoices WHERE account_id = $1`, paying),
		"INTENT", value(`SELECT min(intent_id) FROM invoices WHERE account_id = $1`, paying),
		"NEXT", value(`SELECT name || '-' || to_char(last + 1, 'FM9000000') FROM number_series WHERE name = $1`, "2027"),
		"OWING", owing,
		"OWED", value(day, owing),
		"PRICES", t.writeFile("prices.yaml", prices),
		"EVENTS", t.writeFile("events.csv", events),
		"OUTPUT", t.writeFile("output", ""),
	)
}

// subscriptionNumbered is the ID that subscribe and report.sql give.
func subscriptionNumbered(i int) string {
	sum := md5.Sum([]byte(strconv.Itoa(i)))
	return fmt.Sprintf("sub_%x", sum[:8])
}
