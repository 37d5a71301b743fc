/**
 * Fair, fenced locks on Kubernetes. Begin at {@link dev.dlock.DlockClient}.
 */
// All is in one package, so that only the API is public. The rest has two layers:
//
// - The protocol, with no clock and no I/O: Contender, and its stages Filing, Waiting, Tracker, Renewal, Leaving,
//   Reporting and Sweep. They mirror the Rust client's src/rules/contender.
// - Its driver, on one Loop for each Session: a Task for each claim, which makes Requests and hears from the Feed.
//   Users' threads meet it at a Caller.
package dev.dlock;
