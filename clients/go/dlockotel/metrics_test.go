package dlockotel_test

import (
	"context"
	"crypto/rand"
	"errors"
	"maps"
	"os"
	"os/exec"
	"testing"
	"time"

	"go.opentelemetry.io/otel/attribute"
	sdk "go.opentelemetry.io/otel/sdk/metric"
	"go.opentelemetry.io/otel/sdk/metric/metricdata"

	dlock "dlock.dev/client"
	"dlock.dev/client/dlockotel"
)

func is(t *testing.T, err, want error) {
	t.Helper()
	if !errors.Is(err, want) {
		t.Fatalf("got %v, want %v", err, want)
	}
}

// collect gives each sum, and the count of each histogram, by name, unit and attributes.
func collect(t *testing.T, reader sdk.Reader) map[string]int64 {
	var data metricdata.ResourceMetrics
	is(t, reader.Collect(t.Context(), &data), nil)
	values := map[string]int64{}
	for _, it := range data.ScopeMetrics[0].Metrics {
		name := func(with attribute.Set) string {
			return it.Name + "/" + it.Unit + "/" + with.Encoded(attribute.DefaultEncoder())
		}
		switch series := it.Data.(type) {
		case metricdata.Sum[int64]:
			for _, point := range series.DataPoints {
				values[name(point.Attributes)] = point.Value
			}
		case metricdata.Histogram[float64]:
			for _, point := range series.DataPoints {
				values[name(point.Attributes)] = int64(point.Count)
			}
		}
	}
	return values
}

func TestEachOutcomeReachesTheSDK(t *testing.T) {
	// Without this check the test would run against the user's own cluster.
	if os.Getenv("DLOCK_TEST_KUBECONFIG") == "" || os.Getenv("KUBECONFIG") == "" {
		t.Fatal("there is no test cluster: run `hack/clients.sh habitats go`")
	}
	reader := sdk.NewManualReader()
	observer, err := dlockotel.NewObserver(sdk.NewMeterProvider(sdk.WithReader(reader)))
	is(t, err, nil)
	client, err := dlock.New(dlock.WithObserver(observer))
	is(t, err, nil)
	defer client.Close()
	ctx, cancel := context.WithTimeout(t.Context(), 90*time.Second)
	defer cancel()

	lock := rand.Text()
	_, err = client.Acquire(ctx, lock+" kept")
	is(t, err, nil)
	err = client.Run(ctx, lock, func(ctx context.Context, hold *dlock.Hold) error {
		_, err := client.Acquire(ctx, lock, dlock.NoWait())
		is(t, err, dlock.ErrBusy)
		is(t, exec.Command("kubectl", "delete", "lockclaim", hold.Claim()).Run(), nil)
		<-ctx.Done()
		_, err = client.Acquire(ctx, lock)
		return err
	})
	is(t, err, dlock.ErrLost)

	want := map[string]int64{
		"dlock.waiting//":                         0,
		"dlock.held//":                            1,
		"dlock.wait.duration/s/outcome=granted":   2,
		"dlock.wait.duration/s/outcome=Busy":      1,
		"dlock.wait.duration/s/outcome=cancelled": 1,
		"dlock.hold.duration/s/":                  1,
		"dlock.lost//reason=Gone":                 1,
	}
	if got := collect(t, reader); !maps.Equal(got, want) {
		t.Fatalf("got %v, want %v", got, want)
	}
}
