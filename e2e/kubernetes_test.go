//go:build e2e

package e2e

import (
	"encoding/json"
	"fmt"
	"os"
	"slices"
	"strings"
	"testing"

	"biller/internal/billertest"
)

func TestKubernetes(t *testing.T) {
	shared := startCluster(t)
	for _, step := range []struct {
		name string
		test func(cluster)
	}{
		{"AcceptsEveryManifestWithNoWarning", acceptsEveryManifest},
		{"AdHocJobIsOnePodWithItsFlags", adHocJobIsOnePod},
		{"RetriesOnlyWhatARetryCanCure", retriesOnlyWhatARetryCanCure},
		{"CronJobsCommandsWork", cronJobsCommandsWork},
	} {
		t.Run(step.name, func(t *testing.T) {
			c := shared
			c.t = t
			step.test(c)
		})
	}
}

func acceptsEveryManifest(c cluster) {
	for _, folder := range []string{
		"deploy", "deploy/base", "deploy/overlays/example", "deploy/overlays/server", "deploy/overlays/parallel",
	} {
		c.kubectl("apply", "-k", folder, "--validate=strict", "--warnings-as-errors")
		if c.field("cronjob/biller-run", ".spec.suspend") != "true" {
			c.t.Errorf("%s starts billing at once", folder)
		}
	}
	// The silence means something only if this server does warn.
	_, stderr, _ := c.try("kubectl", "create", "job", "careless", "--image", "biller", "--dry-run=server")
	wantText(c.t, stderr, "would violate PodSecurity")
}

// adHocJobIsOnePod starts from the overlay for several pods.
func adHocJobIsOnePod(c cluster) {
	c.kubectl("apply", "-k", "deploy/overlays/parallel")
	job := c.run("deploy/adhoc", "run", "--limit", "10", "--reason", `Zoë's "first" \ $(DATABASE_URL) run`)
	var args []string
	must(c.t, json.Unmarshal([]byte(c.field(job, ".spec.template.spec.containers[0].args")), &args))
	if want := []string{"run", "--limit", "10", "--reason", `Zoë's "first" \ $$(DATABASE_URL) run`}; !slices.Equal(args, want) {
		c.t.Errorf("the arguments are %q, want %q", args, want)
	}
	c.end(c.nextPod(job), 1, "[]")
	c.awaitFailure(job, "BackoffLimitExceeded", 1)
}

func retriesOnlyWhatARetryCanCure(c cluster) {
	c.kubectl("delete", "cronjob", "biller-run")
	c.kubectl("apply", "-k", "deploy/base")
	start := func(name string) string {
		return c.kubectl("create", "job", name, "--from", "cronjob/biller-run", "--warnings-as-errors", "-o", "name")
	}
	refused := start("refused")
	c.end(c.nextPod(refused), 2, "[]")
	c.awaitFailure(refused, "PodFailurePolicy", 1)

	job := start("troubled")
	c.end(c.nextPod(job), 137, `[{"type": "DisruptionTarget", "status": "True"}]`)
	c.end(c.nextPod(job), 1, "[]")
	c.end(c.nextPod(job), 3, "[]")
	c.awaitFailure(job, "PodFailurePolicy", 3)
	await(c.t, "two failures of three to count", func() bool { return c.field(job, ".status.failed") == "2" })
}

func (c cluster) pods(job string, flags ...string) []string {
	_, name, _ := strings.Cut(job, "/")
	return strings.Fields(c.kubectl(append([]string{"get", "pods", "-l", "job-name=" + name, "-o", "name"}, flags...)...))
}

func (c cluster) nextPod(job string) string {
	var pending []string
	await(c.t, "a pod of "+job, func() bool {
		pending = c.pods(job, "--field-selector", "status.phase=Pending")
		return len(pending) > 0
	})
	return pending[0]
}

// end reports an exit, as a kubelet would. It is dated back, to save the test the Job's back-off.
func (c cluster) end(pod string, code int, conditions string) {
	const exit = `[{"name": %q, "image": "biller", "imageID": "", "ready": false, "restartCount": 0,
		"state": {"terminated": {"exitCode": %d, "finishedAt": "2020-01-01T00:00:00Z"}}}]`
	c.kubectl("patch", pod, "--subresource", "status", "-p", fmt.Sprintf(
		`{"status": {"phase": "Failed", "conditions": %s, "initContainerStatuses": `+exit+`, "containerStatuses": `+exit+`}}`, conditions, "migrate", 0, "biller", code))
}

func (c cluster) awaitFailure(job, reason string, pods int) {
	c.kubectl("wait", job, "--for", "condition=Failed", "--timeout", "2m")
	if got, made := c.field(job, `.status.conditions[?(@.type=="Failed")].reason`), c.pods(job); got != reason || len(made) != pods {
		c.t.Errorf("%s failed for %s after %d pods, want %s after %d", job, got, len(made), reason, pods)
	}
}

// cronJobsCommandsWork gives the binary each container's arguments, since no pod runs here.
func cronJobsCommandsWork(c cluster) {
	c.kubectl("apply", "-k", "deploy/base")
	w, reports := billertest.New(c.t), c.t.TempDir()
	w.Subscribe("a", "interval=year")
	var last billertest.Result
	for _, tick := range [][2]string{{"run", "2027-03-01"}, {"reconcile", "2027-03-02"}, {"reconcile", "2027-04-02"}, {"report", "2027-04-02"}} {
		w.At(tick[1])
		for _, containers := range []string{"initContainers", "containers"} {
			var args []string
			text := c.field("cronjob/biller-"+tick[0], ".spec.jobTemplate.spec.template.spec."+containers+"[0].args")
			must(c.t, json.Unmarshal([]byte(strings.ReplaceAll(text, "/reports", reports)), &args))
			last = w.OK(args...)
		}
	}
	w.WantSettled(1)
	last.Says(": balanced.")
	if written, _ := os.ReadDir(reports); len(written) != 1 || !strings.Contains(written[0].Name(), "2027-03") {
		c.t.Errorf("the volume holds %v, want March's report", written)
	}
}
