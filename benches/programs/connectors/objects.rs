//! The object-storage task, against bare loops of uploads.

use std::ops::Range;
use std::process::{Command, Stdio};

use docflume_benches::{BenchmarkServer, Measurements, measure_rate};
use docflume_client::ObjectStorageTask;
use docflume_tests::{Broker, Bucket, Service, ServiceKind, WAIT_TIMEOUT, block_on};
use futures_util::{StreamExt, TryStreamExt, stream};
use object_store::ObjectStoreExt;
use rdkafka::consumer::{BaseConsumer, Consumer};
use rdkafka::{Message, Offset, TopicPartitionList};

use crate::context::{Context, generate_order_messages, measure_task};

/// This divides the default record count, so that the last flush does not wait for `flush_seconds`.
const FLUSH_COUNT: u32 = 50;
const PARTITION_COUNT: i32 = 3;
const MAX_CONCURRENT_UPLOADS: usize = 3;
const MAX_TASKSET_ATTEMPTS: usize = 5;
/// Spare capacity for the message that takes an object past its target size.
const OBJECT_SPARE_BYTES: usize = 4096;

pub fn run_benchmarks(context: &Context, measurements: &mut Measurements) {
    let server = BenchmarkServer::start(&context.broker);
    let s3 = Service::start(ServiceKind::S3);
    let record_count = context.record_count;
    let messages = generate_order_messages(record_count);
    let expected_bytes: usize = messages.iter().map(|message| message.value.len() + "\n".len()).sum();
    let topic = context.create_input_topic(&messages);
    let database = server.create_database();
    database.put_connection_string(s3.build_connection_string()).unwrap();

    let core_count = std::thread::available_parallelism().unwrap().get();
    for (name, server_cores, client_cores) in [
        ("Objects, cores apart", 0..core_count / 2, core_count / 2..core_count),
        ("Objects, cores shared", 0..core_count, 0..core_count),
    ] {
        set_cpu_affinity(s3.get_process().child.id(), &server_cores);
        set_cpu_affinity(context.broker.get_process().child.id(), &server_cores);
        set_cpu_affinity(server.get_process_id(), &client_cores);
        set_cpu_affinity(std::process::id(), &client_cores);
        measurements.run_rounds_after_warm_up(context.round_count, |measurements| {
            let bucket = Bucket::open(&s3);
            let rate = measure_task(&database, build_task(&bucket, &topic, record_count), record_count);
            measurements.add_sample(&format!("{name}: Docflume (/s)"), rate);
            let objects: Vec<_> = bucket.read_objects().into_values().collect();
            assert_eq!(objects.iter().map(Vec::len).sum::<usize>(), expected_bytes);

            let object_bytes = objects[0].len();
            let rate = measure_rate(record_count, || upload_objects(&Bucket::open(&s3), objects.into_iter()));
            measurements.add_sample(&format!("{name}: bare loop (/s)"), rate);

            let rate = measure_rate(record_count, || {
                let bucket = Bucket::open(&s3);
                upload_objects(
                    &bucket,
                    consume_into_objects(&context.broker, &topic, record_count, object_bytes),
                );
            });
            measurements.add_sample(&format!("{name}: bare loop that reads Kafka too (/s)"), rate);
        });
    }

    let task_with_default_limits = ObjectStorageTask {
        flush_records: 100_000,
        flush_bytes: 32 << 20,
        ..build_task(&Bucket::open(&s3), &topic, record_count)
    };
    let peak_megabytes = context.measure_memory_with_stall(&s3, task_with_default_limits, record_count);
    measurements.add_sample("Objects: peak memory, with a stall (MB)", peak_megabytes);
}

fn build_task(bucket: &Bucket, topic: &str, record_count: usize) -> ObjectStorageTask {
    ObjectStorageTask {
        storage: Some("other".into()),
        directory: bucket.get_directory(),
        topics: vec![topic.into()],
        flush_records: record_count as u32 / FLUSH_COUNT,
        flush_bytes: 64 << 20,
        flush_seconds: 1,
        ..ObjectStorageTask::new("main")
    }
}

fn set_cpu_affinity(process_id: u32, cores: &Range<usize>) {
    let core_list = format!("{}-{}", cores.start, cores.end - 1);
    let mut command = Command::new("taskset");
    command
        .args([
            "--all-tasks",
            "--pid",
            "--cpu-list",
            &core_list,
            &process_id.to_string(),
        ])
        .stdout(Stdio::null());
    // `taskset` fails if a thread of the process exits while it runs.
    for _ in 0..MAX_TASKSET_ATTEMPTS {
        if command.status().unwrap().success() {
            return;
        }
    }
    panic!("{command:?} failed {MAX_TASKSET_ATTEMPTS} times");
}

fn upload_objects(bucket: &Bucket, objects: impl Iterator<Item = Vec<u8>> + Send) {
    let upload_object = |(index, content): (usize, Vec<u8>)| {
        let store = bucket.store.clone();
        let path = bucket.directory.clone().join(index.to_string());
        async move {
            let upload = tokio::spawn(async move { store.put(&path, content.into()).await });
            upload.await.unwrap()
        }
    };
    let uploads = stream::iter(objects.enumerate())
        .map(upload_object)
        .buffer_unordered(MAX_CONCURRENT_UPLOADS);
    block_on(uploads.try_for_each(async |_| Ok(()))).unwrap();
}

/// Consumes `record_count` messages, and joins their values as lines into objects of about `object_bytes`.
fn consume_into_objects(
    broker: &Broker,
    topic: &str,
    record_count: usize,
    object_bytes: usize,
) -> impl Iterator<Item = Vec<u8>> + Send + use<> {
    let mut config = broker.build_client_config();
    let consumer: BaseConsumer = config
        .set("group.id", "bare")
        .set("fetch.queue.backoff.ms", "2")
        .create()
        .unwrap();
    let mut assignment = TopicPartitionList::new();
    assignment.add_partition_range(topic, 0, PARTITION_COUNT - 1);
    assignment.set_all_offsets(Offset::Beginning).unwrap();
    consumer.assign(&assignment).unwrap();
    let mut remaining_count = record_count;
    std::iter::from_fn(move || {
        let mut object = Vec::with_capacity(object_bytes + OBJECT_SPARE_BYTES);
        while remaining_count > 0 && object.len() < object_bytes {
            let Some(message) = consumer.poll(WAIT_TIMEOUT) else {
                continue;
            };
            object.extend_from_slice(message.unwrap().payload().unwrap());
            object.push(b'\n');
            remaining_count -= 1;
        }
        (!object.is_empty()).then_some(object)
    })
}
