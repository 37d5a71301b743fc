package main

import (
	"context"
	"errors"

	dlock "dlock.dev/client"
)

var kindNames = map[error]string{
	dlock.ErrBusy:            "Busy",
	dlock.ErrAlreadyDone:     "AlreadyDone",
	dlock.ErrSuperseded:      "Superseded",
	dlock.ErrLost:            "Lost",
	dlock.ErrUnauthenticated: "Unauthenticated",
	dlock.ErrForbidden:       "Forbidden",
	dlock.ErrUnavailable:     "Unavailable",
	dlock.ErrInvalid:         "Invalid",
	dlock.ErrClosed:          "Closed",
	context.Canceled:         "Cancelled",
}

func describe(err error) object {
	if err == nil {
		return nil
	}
	fields := object{"message": err.Error()}
	for kind, name := range kindNames {
		if errors.Is(err, kind) {
			fields["kind"] = name
		}
	}
	if details := (*dlock.Error)(nil); errors.As(err, &details) {
		fields["reason"], fields["holder"] = details.Reason, details.Holder
	}
	return withoutBlanks(fields)
}

func describeHolds(holds []*dlock.Hold) (described []object) {
	for _, hold := range holds {
		fields := object{"claim": hold.Claim(), "token": hold.Token(), "slot": hold.Slot()}
		if hold.Item() != "" {
			data := object{}
			for key, value := range hold.ItemData() {
				data[key] = value
			}
			fields["item"], fields["itemData"] = hold.Item(), data
		}
		described = append(described, fields)
	}
	return described
}
