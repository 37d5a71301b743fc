package main

import (
	"log"
	"time"

	"dlock.dev/client/internal/api"
	"dlock.dev/client/internal/contender"
)

// input is one line of a trace. Its fields are named as in the trace, which JSON matches in any case.
type input struct {
	Do               string
	Now, Began, At   contender.Moment
	Spec             api.Spec
	Refiled, Deleted bool
	Jitter           uint8
	Call             int
	Claim            *api.Claim
	Parting          contender.Word
	Patience, Slack  time.Duration
	Reason           string
	TTL              api.TTL
	Error            *contender.Error
	Failed           *struct {
		contender.Failure
		FirstContact bool
	}
}

type replay struct {
	contender *contender.Contender
	calls     []sentCall
}

type sentCall struct {
	contender.Call
	at contender.Moment
}

func (r *replay) take(in input) {
	r.feed(in)
	c, actions := r.contender, []object{}
	for _, action := range c.Poll(in.Now) {
		if send, isSend := action.(contender.Send); isSend {
			r.calls = append(r.calls, sentCall{send.Call, in.Now})
		}
		actions = append(actions, withoutBlanks(describeAction(action)))
	}
	outcome := object{
		"actions": actions,
		"wake":    timer(c.NextWake(in.Now)),
		"doubt":   timer(c.DoubtsOperatorFrom()),
		"filing":  c.IsFiling(),
		"done":    c.IsDone(),
	}
	if claim := c.Claim(); claim != nil {
		outcome["version"] = claim.Meta.Version
	}
	if hold := c.Hold(); hold != nil {
		lost := describeError(hold.Lost)
		outcome["hold"] = object{"deadline": timer(hold.Deadline), "lost": lost, "cutShort": hold.IsCutShort}
	}
	printLine(outcome)
}

func (r *replay) feed(in input) {
	switch c := r.contender; in.Do {
	case "file":
		terms := contender.Terms{Spec: in.Spec, Began: in.Began, IsRefiled: in.Refiled, Jitter: in.Jitter}
		terms.Server = "the-server"
		*r = replay{contender: contender.File(terms, in.Now)}
	case "answer":
		reply := contender.Reply{Claim: in.Claim, Deleted: in.Deleted}
		if in.Failed != nil {
			reply.Failure = &in.Failed.Failure
			reply.Failure.IsFirstContact = in.Failed.FirstContact
		}
		c.Answer(r.calls[in.Call].Call, r.calls[in.Call].at, reply, in.Now)
	case "observe":
		c.Observe(in.Claim, in.Deleted)
	case "part":
		c.Part(contender.Parting{Word: in.Parting, Reason: in.Reason, Patience: in.Patience})
	case "extend":
		c.ExtendTTL(in.TTL, in.Now)
	case "watchDenied":
		c.NoteWatchDenial(in.Error)
	case "slack":
		c.NoteSlack(in.Slack)
	case "operatorSeen":
		c.NoteOperatorAtWork(in.At)
	case "callOff":
		c.CallOff()
	case "distrustWatch":
		c.DistrustWatch()
	case "wait":
	default:
		log.Fatalf("unknown input %q", in.Do)
	}
}

func describeAction(action contender.Action) object {
	switch it := action.(type) {
	case contender.Send:
		send := object{"action": "send", "call": it.Call.Verb, "timeout": it.Timeout, "canWait": it.CanWait}
		send["ttl"], send["reason"] = it.Call.TTL.Text, it.Call.Reason
		switch it.Call.Verb {
		case contender.Create:
			send["waitTimeout"] = it.Call.Spec.WaitTimeout.Text
		case contender.KeepPlace, contender.Delete:
			send["version"] = it.Call.Claim.Meta.Version
		}
		return send
	case contender.HangUp:
		return object{"action": "hangUp"}
	case contender.FileAgain:
		return object{"action": "fileAgain"}
	case contender.Granted:
		return object{"action": "granted", "token": it.Claim.Status.Token}
	case contender.Failed:
		return object{"action": "failed", "error": describeError(it.Error)}
	case contender.Extended:
		return object{"action": "extended", "error": describeError(it.Error)}
	case contender.Parted:
		return object{"action": "parted", "error": describeError(it.Error)}
	case contender.Reported:
		reported := object{"action": "reported", "error": describeError(it.Error)}
		if it.IsRecorded {
			reported["receipt"] = "Recorded"
		} else if it.Error == nil {
			reported["receipt"] = "Stored"
		}
		return reported
	}
	panic(action)
}

func describeError(e *contender.Error) object {
	if e == nil {
		return nil
	}
	return withoutBlanks(object{"kind": e.Kind, "message": e.Message, "reason": e.Reason, "holder": e.Holder})
}

func timer(moment contender.Moment) any {
	if moment == api.Never {
		return nil
	}
	return moment
}
