// Package dlockotel reports the waits and holds of a dlock client as OpenTelemetry metrics. It is a module of its own,
// so that other programs do not depend on OpenTelemetry.
//
//	observer, err := dlockotel.NewObserver(otel.GetMeterProvider())
//	...
//	client, err := dlock.New(dlock.WithObserver(observer))
package dlockotel

import (
	"context"
	"errors"

	"go.opentelemetry.io/otel/attribute"
	"go.opentelemetry.io/otel/metric"

	dlock "dlock.dev/client"
)

// NewObserver records dlock.waiting, dlock.held, dlock.wait.duration, dlock.hold.duration and dlock.lost. No attribute
// names a lock, since there may be millions.
func NewObserver(provider metric.MeterProvider) (func(dlock.Event), error) {
	meter, seconds := provider.Meter("dlock"), metric.WithUnit("s")
	// The default buckets are for milliseconds.
	buckets := metric.WithExplicitBucketBoundaries(0.005, 0.01, 0.025, 0.05, 0.1, 0.25, 0.5, 1, 2.5, 5, 10, 30, 60, 300, 1800, 3600)
	waiting, err1 := meter.Int64UpDownCounter("dlock.waiting", metric.WithDescription("Requests that wait for a lock."))
	held, err2 := meter.Int64UpDownCounter("dlock.held", metric.WithDescription("Holds that the program has not ended."))
	waits, err3 := meter.Float64Histogram("dlock.wait.duration", seconds, buckets, metric.WithDescription("How long waits took."))
	holds, err4 := meter.Float64Histogram("dlock.hold.duration", seconds, buckets, metric.WithDescription("How long holds lasted."))
	lost, err5 := meter.Int64Counter("dlock.lost", metric.WithDescription("Holds that were lost."))
	if err := errors.Join(err1, err2, err3, err4, err5); err != nil {
		return nil, err
	}

	ctx := context.Background()
	return func(event dlock.Event) {
		endWait := func(outcome string) {
			waiting.Add(ctx, -1)
			waits.Record(ctx, event.Elapsed.Seconds(), metric.WithAttributes(attribute.String("outcome", outcome)))
		}
		var cause *dlock.Error
		switch hasCause := errors.As(event.Err, &cause); {
		case event.Kind == dlock.Waiting:
			waiting.Add(ctx, 1)
		case event.Kind == dlock.Granted:
			endWait("granted")
			held.Add(ctx, 1)
		case event.Kind == dlock.Failed && hasCause:
			endWait(cause.Kind())
		case event.Kind == dlock.Failed:
			endWait("cancelled")
		case event.Kind == dlock.Lost && hasCause:
			lost.Add(ctx, 1, metric.WithAttributes(attribute.String("reason", cause.Reason)))
		case event.Kind == dlock.Released:
			held.Add(ctx, -1)
			holds.Record(ctx, event.Elapsed.Seconds())
		}
	}, nil
}
