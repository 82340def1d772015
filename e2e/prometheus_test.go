//go:build e2e

package e2e

import (
	"io"
	"net/http"
	"os"
	"regexp"
	"strings"
	"testing"

	"biller/internal/billertest"
)

func read(t *testing.T, path string) string {
	text, err := os.ReadFile("../" + path)
	must(t, err)
	return string(text)
}

func TestPromtoolPassesTheMetricsAndTheAlerts(t *testing.T) {
	w, sh := billertest.New(t), inCheckout(t)
	w.Subscribe("a")
	w.OK("run", "--daily-cap", "usd=100")
	metrics := w.OK("status", "--format", "prometheus").Stdout
	sh.with(metrics).run("promtool", "check", "metrics")
	sh.run("promtool", "check", "rules", "deploy/prometheus/alerts.yaml")
	sh.run("promtool", "test", "rules", "deploy/prometheus/alerts_test.yaml")

	// promtool knows neither which metrics exist nor what the docs say.
	alerts, runbook, names := read(t, "deploy/prometheus/alerts.yaml"), read(t, "docs/runbook.md"), regexp.MustCompile(`biller_\w+`)
	for _, name := range names.FindAllString(alerts, -1) {
		wantText(t, metrics, "# TYPE "+name+" ")
	}
	wantText(t, read(t, "docs/reference.md"), names.FindAllString(metrics, -1)...)
	for _, alert := range regexp.MustCompile(`(?s)alert: (\w+).*?runbook\.md#([\w-]+)`).FindAllStringSubmatch(alerts, -1) {
		wantText(t, read(t, "deploy/prometheus/alerts_test.yaml"), alert[1])
		wantText(t, strings.ToLower(runbook), strings.ToLower("## "+strings.ReplaceAll(alert[2], "-", " ")+"\n\n`"+alert[1]+"`"))
	}
}

func TestPushgatewayReceivesARunsMetrics(t *testing.T) {
	address := "127.0.0.1:" + freePort(t)
	inCheckout(t).serve("prometheus-pushgateway", "--web.listen-address", address, "--persistence.file", "")
	scrape := func() string {
		response, err := http.Get("http://" + address + "/metrics")
		if err != nil {
			return ""
		}
		defer response.Body.Close()
		body, _ := io.ReadAll(response.Body)
		return string(body)
	}
	await(t, "the Pushgateway", func() bool { return scrape() != "" })

	w := billertest.New(t)
	w.SubscribeMany(3)
	w.Env["BILLER_PUSHGATEWAY"] = "http://" + address
	const group = `{instance="",job="biller",ledger="biller",mode="test"} `
	w.OK("run")
	wantText(t, scrape(), "biller_last_run_paid_periods"+group+"3\n", "biller_halted"+group+"0\n")
	w.OK("halt")
	w.Exit(3, "run")
	wantText(t, scrape(), "biller_halted"+group+"1\n")
}
