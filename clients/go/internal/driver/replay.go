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
	Now, Began       contender.Moment
	Heartbeat        time.Time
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
	polled, wake := c.Poll(in.Now)
	for _, action := range polled {
		if action.Deed == contender.Send {
			r.calls = append(r.calls, sentCall{action.Call, in.Now})
		}
		actions = append(actions, withoutBlanks(describeAction(action)))
	}
	outcome := object{
		"actions": actions,
		"wake":    timer(wake),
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
	case "file", "adopt":
		terms := contender.Terms{Spec: in.Spec, Began: in.Began, IsRefiled: in.Refiled, Jitter: in.Jitter}
		terms.Server = "the-server"
		*r = replay{contender: contender.File(terms, in.Now)}
		if in.Do == "adopt" {
			r.contender = contender.Adopt(terms, in.Claim, in.Now)
		}
	case "answer":
		reply := contender.Reply{Claim: in.Claim, Deleted: in.Deleted, Heartbeat: in.Heartbeat}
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
		c.Slack = in.Slack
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
	fields, call := object{"action": action.Deed, "error": describeError(action.Error)}, action.Call
	if action.Deed == contender.Send {
		fields["call"], fields["timeout"], fields["canWait"] = call.Verb, call.Timeout, call.CanWait
		fields["ttl"], fields["reason"] = call.TTL.Text, call.Reason
	}
	switch isReceipt := action.Deed == contender.Reported && action.Error == nil; {
	case call.Verb == contender.Create:
		fields["waitTimeout"] = call.Spec.WaitTimeout.Text
	case call.Verb == contender.KeepPlace || call.Verb == contender.Delete:
		fields["version"] = call.Claim.Meta.Version
	case action.Deed == contender.Granted:
		fields["token"] = action.Claim.Status.Token
	case isReceipt && action.Claim.IsRecorded():
		fields["receipt"] = "Recorded"
	case isReceipt:
		fields["receipt"] = "Stored"
	}
	return fields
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
