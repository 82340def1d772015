package localpg

import "testing"

func TestReplicaLeftBehindTakesOverWithoutTheLaterCommits(t *testing.T) {
	primary := startServer(t, Options{})
	url := primary.URL("postgres")
	execute(t, url, "CREATE TABLE t AS SELECT 'copied' AS step")
	replica, err := primary.Replica(t.Context())
	must(t, err)
	t.Cleanup(func() { must(t, replica.Stop()) })
	const steps = "SELECT string_agg(step, ' ' ORDER BY step) FROM t"

	execute(t, url, "INSERT INTO t VALUES ('streamed')")
	must(t, replica.LeaveBehind(t.Context()))
	execute(t, url, "INSERT INTO t VALUES ('lost')")
	expect(t, url, steps, "copied lost streamed")
	expect(t, replica.URL("postgres"), steps, "copied streamed")

	must(t, replica.TakeOver(t.Context()))
	execute(t, url, "INSERT INTO t VALUES ('written')")
	expect(t, url, steps, "copied streamed written")
	expect(t, replica.URL("postgres"), steps, "copied streamed written")
}
