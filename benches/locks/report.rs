//! The table of results, printed as they come.

pub fn header() {
    println!("| work | measured | target | |\n|---|---|---|---|");
}

pub fn row(work: &str, measured: String, target: &str, met: bool) {
    println!("| {work} | {measured} | {target} | {} |", if met { "met" } else { "**missed**" });
}

/// A figure that has no target.
pub fn note(work: &str, measured: String) {
    println!("| {work} | {measured} | | |");
}

/// A time that may be `most` times as long as another.
pub fn ratio(work: &str, seconds: f64, (base, base_seconds): (&str, f64), most: f64) {
    let ratio = seconds / base_seconds;
    row(work, format!("{}, {ratio:.2} × {base}", time(seconds)), &format!("at most {most} ×"), ratio <= most);
}

pub fn time(seconds: f64) -> String {
    match seconds {
        ..0.1 => format!("{:.1} ms", seconds * 1e3),
        ..1.0 => format!("{:.0} ms", seconds * 1e3),
        _ => format!("{seconds:.1} s"),
    }
}

/// The value that this share of the samples do not exceed.
pub fn quantile(samples: &[f64], share: f64) -> f64 {
    let mut sorted = samples.to_vec();
    sorted.sort_by(f64::total_cmp);
    sorted[((sorted.len() - 1) as f64 * share).round() as usize]
}

pub fn median(samples: &[f64]) -> f64 {
    quantile(samples, 0.5)
}
