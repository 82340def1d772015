// Package e2e tries biller among the real programs that it is deployed with: buildah, a Kubernetes
// control plane, promtool, a Pushgateway and git. The tests take minutes, and are behind a build tag:
//
//	e2e/run
//
// The tag sandbox has a test for a Stripe sandbox of your own: see docs/deploying.md.
package e2e
