//! The Prometheus metrics of databases and scripts, which are read anew for each scrape.

use std::fmt;

use docflume::Database;
use docflume_api::{Guarantee, Health, Retention, ScriptStatus, TaskStatus};
use prometheus_client::collector::Collector;
use prometheus_client::encoding::{DescriptorEncoder, EncodeMetric, MetricEncoder, prometheus_text};
use prometheus_client::metrics::MetricType;
use prometheus_client::metrics::counter::ConstCounter;
use prometheus_client::metrics::gauge::ConstGauge;
use prometheus_client::registry::Registry;

use crate::databases::DatabaseEntry;

pub const METRICS_CONTENT_TYPE: &str = prometheus_text::CONTENT_TYPE;

/// A metric family whose samples are read from values of type `T`.
struct Metric<T> {
    /// The encoder adds the prefix `docflume_`, and the suffix `_total` to a counter.
    name: &'static str,
    help: &'static str,
    reader: SampleReader<T>,
}

enum SampleReader<T> {
    Counter(fn(&T) -> u64),
    IntegerGauge(fn(&T) -> u64),
    FloatGauge(fn(&T) -> f64),
}

const OPEN_METRIC: Metric<DatabaseReport> = Metric {
    name: "database_open",
    help: "0 if the database cannot be read.",
    reader: SampleReader::IntegerGauge(|report| report.statistics.is_some().into()),
};

const DATABASE_METRICS: [Metric<DatabaseStatistics>; 4] = [
    Metric {
        name: "database_documents",
        help: "Documents stored.",
        reader: SampleReader::IntegerGauge(|statistics| statistics.document_count),
    },
    Metric {
        name: "database_file_bytes",
        help: "Size of the data file and its write-ahead log.",
        reader: SampleReader::IntegerGauge(|statistics| statistics.file_bytes),
    },
    Metric {
        name: "database_retained_bytes",
        help: "Size of the replaced versions that are kept for scripts.",
        reader: SampleReader::IntegerGauge(|statistics| statistics.retention.retained_bytes),
    },
    Metric {
        name: "database_max_retained_bytes",
        help: "Retention limit, above which the oldest versions are dropped.",
        reader: SampleReader::IntegerGauge(|statistics| statistics.retention.max_retained_bytes),
    },
];

const SCRIPT_METRICS: [Metric<ScriptStatus>; 11] = [
    Metric {
        name: "script_pending_documents",
        help: "Changes or records that are not delivered yet.",
        reader: SampleReader::IntegerGauge(|script| script.pending),
    },
    Metric {
        name: "script_lag_seconds",
        help: "Age of the oldest pending change.",
        reader: SampleReader::FloatGauge(|script| script.oldest_pending_seconds.unwrap_or(0.0)),
    },
    Metric {
        name: "script_retained_bytes",
        help: "Size of the replaced versions that the script has not read.",
        reader: SampleReader::IntegerGauge(|script| script.retained_bytes),
    },
    Metric {
        name: "script_parked_documents",
        help: "Parked documents that wait for a fix or a retry.",
        reader: SampleReader::IntegerGauge(|script| script.parked),
    },
    Metric {
        name: "script_enabled",
        help: "1 unless the script is disabled.",
        reader: SampleReader::IntegerGauge(|script| (script.health != Health::Disabled).into()),
    },
    Metric {
        name: "script_failing",
        help: "1 while the script is failing, stalled or stopped.",
        reader: SampleReader::IntegerGauge(|script| (script.health >= Health::Stalled).into()),
    },
    Metric {
        name: "script_exactly_once",
        help: "0 while the script delivers at least once.",
        reader: SampleReader::IntegerGauge(|script| (script.guarantee == Guarantee::ExactlyOnce).into()),
    },
    Metric {
        name: "script_documents",
        help: "Documents processed.",
        reader: SampleReader::Counter(|script| script.documents_processed),
    },
    Metric {
        name: "script_messages",
        help: "Messages committed.",
        reader: SampleReader::Counter(|script| script.messages_published),
    },
    Metric {
        name: "script_failed_documents",
        help: "Times that a document was parked.",
        reader: SampleReader::Counter(|script| script.documents_failed),
    },
    Metric {
        name: "script_delivery_errors",
        help: "Failed attempts to connect or deliver.",
        reader: SampleReader::Counter(|script| script.delivery_errors),
    },
];

/// Reads the metrics of `entries`, and returns them in Prometheus's text format. It blocks during a compaction.
pub fn encode_metrics(entries: Vec<DatabaseEntry>) -> Result<String, fmt::Error> {
    let reports = entries.into_iter().map(DatabaseReport::read).collect();
    let mut registry = Registry::with_prefix("docflume");
    registry.register_collector(Box::new(ReportCollector { reports }));
    let mut text = String::new();
    prometheus_text::encode(&mut text, &registry)?;
    Ok(text)
}

#[derive(Debug)]
struct DatabaseReport {
    name: String,
    /// `None` if the database is not open or cannot be read.
    statistics: Option<DatabaseStatistics>,
}

impl DatabaseReport {
    fn read(entry: DatabaseEntry) -> Self {
        let statistics = entry.database.and_then(|database| DatabaseStatistics::read(&database));
        Self {
            name: entry.name,
            statistics: statistics.ok(),
        }
    }
}

#[derive(Debug)]
struct DatabaseStatistics {
    document_count: u64,
    file_bytes: u64,
    retention: Retention,
    tasks: Vec<TaskStatus>,
}

impl DatabaseStatistics {
    fn read(database: &Database) -> docflume::Result<Self> {
        Ok(Self {
            document_count: database.take_snapshot()?.get_document_count()?,
            file_bytes: database.get_file_bytes()?,
            retention: database.get_retention()?,
            tasks: database.list_task_statuses()?,
        })
    }
}

#[derive(Debug)]
struct ReportCollector {
    reports: Vec<DatabaseReport>,
}

/// The labels of one time series in each family, and the value from which its samples are read.
struct Series<'a, T> {
    labels: Vec<(&'static str, &'a str)>,
    source: &'a T,
}

impl<'a, T> Series<'a, T> {
    fn new(labels: &[(&'static str, &'a str)], source: &'a T) -> Self {
        Self {
            labels: labels.to_vec(),
            source,
        }
    }
}

impl Collector for ReportCollector {
    fn encode(&self, mut encoder: DescriptorEncoder) -> fmt::Result {
        let mut open_series = Vec::new();
        let mut database_series = Vec::new();
        let mut script_series = Vec::new();
        for report in &self.reports {
            let database_label = ("database", report.name.as_str());
            open_series.push(Series::new(&[database_label], report));
            let Some(statistics) = &report.statistics else {
                continue;
            };
            database_series.push(Series::new(&[database_label], statistics));
            for task in &statistics.tasks {
                for script in &task.scripts {
                    let labels = [database_label, ("task", &task.name), ("script", &script.name)];
                    script_series.push(Series::new(&labels, script));
                }
            }
        }
        OPEN_METRIC.encode_family(&mut encoder, &open_series)?;
        for metric in DATABASE_METRICS {
            metric.encode_family(&mut encoder, &database_series)?;
        }
        for metric in SCRIPT_METRICS {
            metric.encode_family(&mut encoder, &script_series)?;
        }
        Ok(())
    }
}

impl<T> Metric<T> {
    fn encode_family(&self, encoder: &mut DescriptorEncoder, all_series: &[Series<T>]) -> fmt::Result {
        let metric_type = match self.reader {
            SampleReader::Counter(_) => MetricType::Counter,
            SampleReader::IntegerGauge(_) | SampleReader::FloatGauge(_) => MetricType::Gauge,
        };
        let mut family_encoder = encoder.encode_descriptor(self.name, self.help, None, metric_type)?;
        for series in all_series {
            self.encode_sample(family_encoder.encode_family(&series.labels)?, series.source)?;
        }
        Ok(())
    }

    fn encode_sample(&self, encoder: MetricEncoder, source: &T) -> fmt::Result {
        match self.reader {
            SampleReader::Counter(read) => ConstCounter::new(read(source)).encode(encoder),
            SampleReader::IntegerGauge(read) => ConstGauge::new(read(source)).encode(encoder),
            SampleReader::FloatGauge(read) => ConstGauge::new(read(source)).encode(encoder),
        }
    }
}
