package billertest

import (
	"fmt"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
)

// PgBouncer leads the world's processes to its server through a real PgBouncer in transaction mode.
// Its pool is small, so that clients do change connections between transactions.
func (w *World) PgBouncer() { w.PgBouncerWithPool(4) }

// PgBouncerWithPool is PgBouncer with a number of connections to the server.
func (w *World) PgBouncerWithPool(size int) {
	w.T.Helper()
	program := w.daemon("pgbouncer", "pgbouncer")
	port := w.freePort()
	// It runs as the server's user, who can read the server's folder.
	config := filepath.Join(w.Server.SocketDir(), "pgbouncer-"+port+".ini")
	w.Must(os.WriteFile(config, fmt.Appendf(nil, `
[databases]
* = host=%s port=%d user=postgres
[pgbouncer]
listen_addr = 127.0.0.1
listen_port = %s
unix_socket_dir =
auth_type = any
pool_mode = transaction
default_pool_size = %d
server_round_robin = 1
`, w.Server.SocketDir(), w.Server.Port(), port, size), 0o644))
	w.serve(w.Server.Command(w.T.Context(), program, config), port)
	w.Env["DATABASE_URL"] = "postgres://postgres@127.0.0.1:" + port + "/" + w.Database + "?sslmode=disable"
}

// ProxyKey is the token that biller is given when a proxy holds the real key. biller takes it for a live key.
const ProxyKey = "opaque-proxy-token-0123456789"

// Nginx leads the world's processes to the simulator through a real nginx, which swaps ProxyKey for the
// real key and repeats any request that fails upstream, POSTs included. directives go in its server block.
func (w *World) Nginx(directives string) {
	w.T.Helper()
	program := w.daemon("nginx", "nginx-light")
	port := w.freePort()
	dir := w.T.TempDir()
	config := strings.NewReplacer("PORT", port, "UPSTREAM", strings.TrimPrefix(w.Env["STRIPE_API_BASE"], "http://"),
		"PROXY_KEY", ProxyKey, "DIRECTIVES", directives).Replace(`
daemon off; master_process off; pid nginx.pid; error_log stderr crit;
events {}
http {
	access_log off;
	client_body_temp_path body; proxy_temp_path proxy;
	fastcgi_temp_path fastcgi; uwsgi_temp_path uwsgi; scgi_temp_path scgi;
	upstream stripe { server UPSTREAM max_fails=0; server UPSTREAM max_fails=0; }
	server {
		listen 127.0.0.1:PORT;
		if ($http_authorization != "Bearer PROXY_KEY") { return 401; }
		DIRECTIVES
		location /stripe/ {
			proxy_pass http://stripe/;
			proxy_set_header Authorization "Bearer sk_live_knownonlytotheproxy";
			proxy_next_upstream error timeout http_500 http_502 http_503 http_429 non_idempotent;
		}
	}
}`)
	w.Must(os.WriteFile(filepath.Join(dir, "nginx.conf"), []byte(config), 0o600))
	w.serve(exec.CommandContext(w.T.Context(), program, "-p", dir, "-c", "nginx.conf", "-e", "stderr"), port)
	w.Env["STRIPE_API_BASE"] = "http://127.0.0.1:" + port + "/stripe"
}

// daemon finds a program that Debian keeps off an ordinary user's PATH.
func (w *World) daemon(name, debianPackage string) string {
	w.T.Helper()
	for _, candidate := range []string{name, "/usr/sbin/" + name} {
		if path, err := exec.LookPath(candidate); err == nil {
			return path
		}
	}
	Lacks(w.T, name, debianPackage)
	return ""
}

func (w *World) freePort() string {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	w.Must(err)
	defer listener.Close()
	_, port, err := net.SplitHostPort(listener.Addr().String())
	w.Must(err)
	return port
}

// serve starts a program that ends with the test, and waits until it listens.
func (w *World) serve(cmd *exec.Cmd, port string) {
	w.T.Helper()
	var log transcript
	cmd.Stdout, cmd.Stderr = &log, &log
	w.Must(cmd.Start())
	exited := make(chan struct{})
	go func() {
		_ = cmd.Wait() // the log says more than the exit status
		close(exited)
	}()
	w.T.Cleanup(func() { <-exited })
	w.Await(cmd.Path+" to listen", func() bool {
		select {
		case <-exited:
			w.T.Fatalf("%s exited:\n%s", cmd.Path, log.String())
		default:
		}
		conn, err := net.Dial("tcp", "127.0.0.1:"+port)
		if err != nil {
			return false
		}
		return conn.Close() == nil
	})
}
