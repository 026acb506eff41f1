//! Collects samples, and reports their medians, ranges and ratios.

use std::path::Path;
use std::time::Instant;

use serde_json::json;

/// Runs `operation`, and returns `item_count` divided by the elapsed seconds.
pub fn measure_rate(item_count: usize, operation: impl FnOnce()) -> f64 {
    let start_time = Instant::now();
    operation();
    item_count as f64 / start_time.elapsed().as_secs_f64()
}

struct Metric {
    name: String,
    /// Sorted, and never empty.
    samples: Vec<f64>,
}

impl Metric {
    fn get_median(&self) -> f64 {
        let sample_count = self.samples.len();
        self.samples[(sample_count - 1) / 2].midpoint(self.samples[sample_count / 2])
    }
}

struct Ratio {
    name: String,
    value: f64,
    target: String,
}

#[derive(Default)]
pub struct Measurements {
    /// In the order of their first samples.
    metrics: Vec<Metric>,
    ratios: Vec<Ratio>,
}

impl Measurements {
    pub fn add_sample(&mut self, name: &str, value: f64) {
        eprintln!("  {name}: {}", format_value(value));
        match self.metrics.iter_mut().find(|metric| metric.name == name) {
            Some(metric) => {
                metric.samples.push(value);
                metric.samples.sort_by(f64::total_cmp);
            }
            None => self.metrics.push(Metric {
                name: name.into(),
                samples: vec![value],
            }),
        }
    }

    /// Calls `run_round` once to warm up JIT compilers, discarding its samples, and then `round_count` times.
    pub fn run_rounds_after_warm_up(&mut self, round_count: usize, mut run_round: impl FnMut(&mut Self)) {
        run_round(&mut Self::default());
        for _ in 0..round_count {
            run_round(self);
        }
    }

    /// Adds the ratio of two medians. Does nothing unless both metrics have samples.
    pub fn add_ratio(&mut self, name: &str, baseline_name: &str, target: &str) {
        if let Some(median) = self.get_median(name)
            && let Some(baseline_median) = self.get_median(baseline_name)
        {
            self.ratios.push(Ratio {
                name: format!("{name} ÷ {baseline_name}"),
                value: median / baseline_median,
                target: target.into(),
            });
        }
    }

    fn get_median(&self, name: &str) -> Option<f64> {
        self.metrics
            .iter()
            .find(|metric| metric.name == name)
            .map(Metric::get_median)
    }

    /// Prints the metrics and the ratios as Markdown tables.
    pub fn print_tables(&self) {
        println!("| Figure | Median | Least | Most |\n|---|---|---|---|");
        for metric in &self.metrics {
            let median = format_value(metric.get_median());
            let minimum = format_value(*metric.samples.first().unwrap());
            let maximum = format_value(*metric.samples.last().unwrap());
            println!("| {} | {median} | {minimum} | {maximum} |", metric.name);
        }
        println!("\n| Ratio | Of medians | Target |\n|---|---|---|");
        for Ratio { name, value, target } in &self.ratios {
            println!("| {name} | {value:.2} | {target} |");
        }
    }

    pub fn write_json(&self, path: &Path) {
        let encode_metric =
            |metric: &Metric| json!({ "name": metric.name, "median": metric.get_median(), "samples": metric.samples });
        let encode_ratio = |ratio: &Ratio| json!({ "name": ratio.name, "ratio": ratio.value, "target": ratio.target });
        let metrics: Vec<_> = self.metrics.iter().map(encode_metric).collect();
        let ratios: Vec<_> = self.ratios.iter().map(encode_ratio).collect();
        let report = json!({ "figures": metrics, "ratios": ratios });
        std::fs::write(path, format!("{report:#}\n")).unwrap();
    }
}

fn format_value(value: f64) -> String {
    if value < 100.0 {
        format!("{value:.2}")
    } else {
        format!("{value:.0}")
    }
}
