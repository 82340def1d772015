//go:build e2e

package e2e

import (
	"os"
	"path/filepath"
	"regexp"
	"testing"
)

// Both ways take what is committed, so a file that the build needs and git lacks fails them.
func TestInstalledBillerRunsTheDemoAwayFromItsSource(t *testing.T) {
	checkout := inCheckout(t).dir
	for name, fetch := range map[string]func(shell){
		"Archive": func(source shell) {
			source.run("git", "-C", checkout, "archive", "--output", filepath.Join(source.dir, "biller.tar.gz"), "HEAD")
			source.run("tar", "-xzf", "biller.tar.gz")
		},
		"GitURL": func(source shell) { source.run("git", "clone", "--quiet", "file://"+checkout, ".") },
	} {
		t.Run(name, func(t *testing.T) {
			bin := t.TempDir()
			source := shell{t: t, dir: t.TempDir(), env: []string{"GOBIN=" + bin}}
			fetch(source)
			source.run("go", "install", "./cmd/biller")
			must(t, os.RemoveAll(source.dir))

			elsewhere := shell{t: t, dir: t.TempDir()}
			t.Log(elsewhere.run(bin+"/biller", "version"))
			if demo := elsewhere.run(bin+"/biller", "demo"); !regexp.MustCompile(`charged +[1-9](?s:.*)duplicates +0 `).MatchString(demo) {
				t.Errorf("the demo charged nothing, or something twice:\n%s", demo)
			}
		})
	}
}
