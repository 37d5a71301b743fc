/**
 * Fair, fenced locks on Kubernetes. Begin at {@link dev.dlock.DlockClient}.
 */
// All is in one package, so that only the API is public. The rest has three layers:
//
// - The protocol, with no clock and no I/O: Contender, and its stages Filing, Waiting, Tracker, Renewal and Leaving.
//   They mirror the Rust client's src/rules/contender.
// - Its driver, on one Loop for each Session: a Task for each claim, which makes Requests and hears from the Feed.
//   Users' threads meet it at a Caller, and block only in Await.
// - The way to the cluster: Settings from a Kubeconfig or from Fabric8's Config, a Login that keeps a Credential fresh,
//   and a Route through any Proxy, along which each Exchange takes a Connection. Netty speaks HTTP, TLS and SOCKS.
package dev.dlock;
