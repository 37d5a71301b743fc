//! What observers hear beyond the conformance suite, and the metrics for OpenTelemetry.

use dlock::EventKind;
use opentelemetry::metrics::MeterProvider;
use opentelemetry_sdk::metrics::{
    InMemoryMetricExporter, SdkMeterProvider,
    data::{AggregatedMetrics, MetricData},
};

use super::*;

#[tokio::test]
async fn an_observer_that_panics_harms_no_hold_and_work_that_is_cancelled_is_no_loss() {
    let (scene, (heard, kinds)) = (Scene::new().await, std::sync::mpsc::channel());
    let client = scene.client.with_observer(move |event| {
        heard.send(event.kind).unwrap();
        panic!("a faulty observer");
    });
    let (started, has_started) = tokio::sync::oneshot::channel();
    let work = tokio::spawn(client.lock("db").run(|_| async move {
        started.send(()).unwrap();
        std::future::pending::<()>().await
    }));
    has_started.await.unwrap();
    work.abort();
    scene.no_claims_are_left().await;
    assert_eq!(Vec::from_iter(kinds.try_iter()), [EventKind::Waiting, EventKind::Granted, EventKind::Released]);
}

#[tokio::test]
async fn opentelemetry_gets_waits_holds_and_losses() {
    let (scene, exporter) = (Scene::new().await, InMemoryMetricExporter::default());
    let provider = SdkMeterProvider::builder().with_periodic_exporter(exporter.clone()).build();
    let client = scene.client.with_observer(dlock::opentelemetry::observer(&provider.meter("test")));
    let (_kept, lost) = (held(client.lock("kept")).await, held(client.lock("db")).await);
    refused(client.try_lock("db")).await;
    scene.delete(lost.claim()).await;
    within("it is lost", lost.lost()).await;
    lost.release().await.unwrap_err();

    provider.force_flush().unwrap();
    let (exported, mut points) = (exporter.get_finished_metrics().unwrap(), Vec::new());
    for metric in exported.last().unwrap().scope_metrics().flat_map(|scope| scope.metrics()) {
        let mut note = |labels: Vec<&opentelemetry::KeyValue>, count: i64| {
            let labels: String = labels.iter().map(|label| format!(" {}={}", label.key, label.value)).collect();
            points.push(format!("{}{labels} {count}", metric.name()));
        };
        match metric.data() {
            AggregatedMetrics::I64(MetricData::Sum(sum)) => {
                sum.data_points().for_each(|it| note(it.attributes().collect(), it.value()));
            }
            AggregatedMetrics::U64(MetricData::Sum(sum)) => {
                sum.data_points().for_each(|it| note(it.attributes().collect(), it.value() as i64));
            }
            AggregatedMetrics::F64(MetricData::Histogram(times)) => {
                times.data_points().for_each(|it| note(it.attributes().collect(), it.count() as i64));
            }
            other => panic!("{other:?}"),
        }
    }
    points.sort();
    let expected = [
        "dlock.held 1",
        "dlock.hold.duration 1",
        "dlock.lost reason=Gone 1",
        "dlock.wait.duration outcome=Busy 1",
        "dlock.wait.duration outcome=granted 2",
        "dlock.waiting 0",
    ];
    assert_eq!(points, expected);
}
