package localpg

import (
	"archive/zip"
	"bytes"
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
)

// distribution packs the machine's programs as embedded-postgres expects them:
// a .txz inside a .jar. It holds launchers, since few builds can be moved.
func distribution(t *testing.T) []byte {
	t.Helper()
	machine := startServer(t, Options{})
	tree := t.TempDir()
	for _, name := range []string{"initdb", "pg_ctl", "postgres"} {
		path, err := machine.Program(name)
		must(t, err)
		writeScript(t, filepath.Join(tree, "bin", name), fmt.Sprintf(`exec '%s' "$@"`, path))
	}
	must(t, os.Symlink("postgres", filepath.Join(tree, "bin", "postmaster")))
	txz := filepath.Join(tree, "postgres.txz")
	_, err := output(t.Context(), exec.Command("tar", "-cJf", txz, "-C", tree, "bin"))
	must(t, err)
	must(t, os.RemoveAll(filepath.Join(tree, "bin")))

	var jar bytes.Buffer
	archive := zip.NewWriter(&jar)
	must(t, errors.Join(archive.AddFS(os.DirFS(tree)), archive.Close()))
	return jar.Bytes()
}

func writeScript(t *testing.T, path, script string) {
	t.Helper()
	must(t, os.MkdirAll(filepath.Dir(path), 0o755))
	must(t, os.WriteFile(path, []byte("#!/bin/sh\n"+script+"\n"), 0o755))
}

// bareMachine has no PostgreSQL and an empty cache, and downloads from mirror.
func bareMachine(t *testing.T, mirror http.HandlerFunc) source {
	t.Helper()
	server := httptest.NewServer(mirror)
	t.Cleanup(server.Close)
	return source{cache: t.TempDir(), mirror: server.URL}
}

// serve offers a jar, with the checksum of the genuine one.
func serve(jar, genuine []byte) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		if strings.HasSuffix(r.URL.Path, ".sha256") {
			fmt.Fprintf(w, "%x", sha256.Sum256(genuine))
			return
		}
		_, _ = w.Write(jar)
	}
}

// startAndStop succeeds only if the server answered a query in between.
func startAndStop(ctx context.Context, from source) error {
	s, err := start(ctx, Options{}, from, (*Server).initdb)
	if err != nil {
		return err
	}
	return errors.Join(s.admin.PingContext(ctx), s.Stop())
}

func TestMissingProgramsAreFetchedOnce(t *testing.T) {
	jar := distribution(t)
	var requests atomic.Int64
	from := bareMachine(t, func(w http.ResponseWriter, r *http.Request) {
		requests.Add(1)
		serve(jar, jar)(w, r)
	})
	temp := openTempDir(t)
	t.Setenv("TMPDIR", temp)

	errs := make([]error, 2)
	var racing sync.WaitGroup
	for i := range errs {
		racing.Go(func() { errs[i] = startAndStop(t.Context(), from) })
	}
	racing.Wait()
	must(t, errors.Join(errs...))
	if requests.Swap(0) == 0 {
		t.Error("nothing was downloaded")
	}

	must(t, startAndStop(t.Context(), from))
	if n := requests.Load(); n != 0 {
		t.Errorf("made %d requests with a full cache", n)
	}
	expectEntries(t, filepath.Join(from.cache, "biller"), 1)
	expectEntries(t, temp, 0)
}

func TestFailedDownloadNamesTheInstallCommandAndCachesNothing(t *testing.T) {
	for cause, mirror := range map[string]http.HandlerFunc{
		"no version found":       http.NotFound,
		"checksums do not match": serve([]byte("damaged"), []byte("genuine")),
		"not a valid zip file":   serve([]byte("a login page"), []byte("a login page")),
	} {
		from := bareMachine(t, mirror)
		expectError(t, startAndStop(t.Context(), from), cause, "Install it with: ")
		expectEntries(t, filepath.Join(from.cache, "biller"), 0)
	}
}

func TestStalledDownloadCanBeCanceled(t *testing.T) {
	ctx, cancel := context.WithCancel(t.Context())
	defer cancel()
	from := bareMachine(t, func(_ http.ResponseWriter, r *http.Request) {
		cancel()
		<-r.Context().Done()
	})
	if err := startAndStop(ctx, from); !errors.Is(err, context.Canceled) {
		t.Errorf("got %v, want a cancellation", err)
	}
	expectEntries(t, filepath.Join(from.cache, "biller"), 0)
}

func TestOldProgramsArePassedOver(t *testing.T) {
	old := openTempDir(t)
	for _, name := range []string{"initdb", "postgres"} {
		writeScript(t, filepath.Join(old, name), "echo 'postgres (PostgreSQL) 13.21'")
		must(t, os.Chmod(filepath.Join(old, name), 0o755))
	}
	from := bareMachine(t, http.NotFound)
	from.installed = []string{old}
	expectError(t, startAndStop(t.Context(), from), "14 or later", `has version "13.21"`)

	from.installed = append(from.installed, startServer(t, Options{}).bin)
	must(t, startAndStop(t.Context(), from))
}
