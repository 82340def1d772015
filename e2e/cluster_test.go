//go:build e2e

package e2e

import (
	"crypto/rand"
	"crypto/rsa"
	"crypto/x509"
	"encoding/pem"
	"os"
	"path/filepath"
	"testing"
)

// cluster is a control plane with no node: pods are admitted, and never start.
type cluster struct{ shell }

func startCluster(t *testing.T) cluster {
	dir, token := t.TempDir(), rand.Text()
	file := func(name string) string { return filepath.Join(dir, name) }
	c := cluster{inCheckout(t)}
	c.env = []string{"KUBECONFIG=" + file("kubeconfig"), "KUBECACHEDIR=" + file("cache"), "NAMESPACE=biller"}
	key, err := rsa.GenerateKey(rand.Reader, 2048)
	must(t, err)
	must(t, os.WriteFile(file("key"), pem.EncodeToMemory(&pem.Block{Type: "RSA PRIVATE KEY", Bytes: x509.MarshalPKCS1PrivateKey(key)}), 0o600))
	must(t, os.WriteFile(file("tokens"), []byte(token+",admin,admin,system:masters\n"), 0o600))

	etcd, peer, port := "http://127.0.0.1:"+freePort(t), "http://127.0.0.1:"+freePort(t), freePort(t)
	c.serve("etcd", "--data-dir", file("etcd"), "--unsafe-no-fsync", "--listen-client-urls", etcd, "--advertise-client-urls", etcd,
		"--listen-peer-urls", peer, "--initial-advertise-peer-urls", peer, "--initial-cluster", "default="+peer)
	c.serve("kube-apiserver", "--etcd-servers", etcd, "--cert-dir", dir, "--token-auth-file", file("tokens"), "--authorization-mode", "RBAC",
		"--bind-address", "127.0.0.1", "--advertise-address", "127.0.0.1", "--secure-port", port, "--endpoint-reconciler-type", "none",
		"--service-account-key-file", file("key"), "--service-account-signing-key-file", file("key"),
		"--service-account-issuer", "https://127.0.0.1:"+port, "--service-cluster-ip-range", "10.0.0.0/24")
	c.kubectl("config", "set-cluster", "e2e", "--server", "https://127.0.0.1:"+port, "--certificate-authority", file("apiserver.crt"))
	c.kubectl("config", "set-credentials", "e2e", "--token", token)
	c.kubectl("config", "set-context", "e2e", "--cluster", "e2e", "--user", "e2e", "--namespace", "biller")
	c.kubectl("config", "use-context", "e2e")
	await(t, "the API server", func() bool {
		_, _, err := c.try("kubectl", "get", "--raw", "/readyz")
		return err == nil
	})
	c.serve("kube-controller-manager", "--kubeconfig", file("kubeconfig"), "--controllers", "job-controller,serviceaccount-controller",
		"--leader-elect=false", "--bind-address", "127.0.0.1", "--secure-port", "0")
	return c
}

func (c cluster) kubectl(args ...string) string {
	c.t.Helper()
	return c.run("kubectl", args...)
}

func (c cluster) field(object, path string) string {
	c.t.Helper()
	return c.kubectl("get", object, "-o", "jsonpath={"+path+"}")
}
