"""Sends log events to Kinesis, and checks the totals for each IP address that are written to S3."""

import json
import random
from collections import Counter
from itertools import batched
from typing import Any, NamedTuple

import boto3
import fastavro
from example_environment import ExampleEnvironment, ExampleError, run_example

STREAM = "eventlogs"
BUCKET = "docflume"
COUNT_TOPIC = "count-per-source"
SUM_TOPIC = "sum-per-source"
EVENT_COUNT = 10_000
PASS_PROBABILITY = 0.85
# The limit of Kinesis for one PutRecords request.
MAX_RECORDS_PER_REQUEST = 500

# boto3 generates its client classes at run time.
type AwsClient = Any


class Event(NamedTuple):
    """The field names are those of the event's JSON."""

    eventSourceIP: str
    eventAction: str
    result: str
    eventDuration: int


class Totals(NamedTuple):
    """Each field maps an IP address to its total. Only events that passed count towards `duration_sums`."""

    event_counts: dict[str, int]
    duration_sums: dict[str, int]


def generate_events(event_count: int) -> list[Event]:
    generator = random.Random(1)
    return [
        Event(
            eventSourceIP=f"192.168.1.{generator.randint(1, 5)}",
            eventAction=generator.choice(["Upload", "Create", "Delete"]),
            result="Pass" if generator.random() < PASS_PROBABILITY else "Fail",
            eventDuration=generator.randint(1, 5),
        )
        for _ in range(event_count)
    ]


def compute_totals(events: list[Event]) -> Totals:
    event_counts = Counter(event.eventSourceIP for event in events)
    duration_sums = dict.fromkeys(event_counts, 0)
    for event in events:
        if event.result == "Pass":
            duration_sums[event.eventSourceIP] += event.eventDuration
    return Totals(dict(event_counts), duration_sums)


def create_aws_client(environment: ExampleEnvironment, service: str) -> AwsClient:
    session = boto3.Session("docflume", "docflume-secret", region_name="us-east-1")
    return session.client(service, endpoint_url=f"http://{environment.get_address(service)}")


def put_events(kinesis: AwsClient, events: list[Event]) -> None:
    for batch in batched(events, MAX_RECORDS_PER_REQUEST):
        records = [{"PartitionKey": event.eventSourceIP, "Data": json.dumps(event._asdict())} for event in batch]
        failed_count = kinesis.put_records(StreamName=STREAM, Records=records)["FailedRecordCount"]
        if failed_count > 0:
            raise ExampleError(f"Kinesis rejected {failed_count} of {len(records)} records")


def list_object_keys(s3: AwsClient, topic_prefix: str) -> list[str]:
    pages = s3.get_paginator("list_objects_v2").paginate(Bucket=BUCKET, Prefix=f"totals/topics/{topic_prefix}")
    return sorted(entry["Key"] for page in pages for entry in page.get("Contents", []))


def read_latest_values(s3: AwsClient, topic: str, extension: str, field: str) -> dict[str, int]:
    """Returns the last value of `field` for each IP address.

    An address maps to one partition, and the keys of a partition's objects sort from oldest to newest.
    """
    values: dict[str, int] = {}
    for key in list_object_keys(s3, topic):
        if not key.endswith(extension):
            continue
        body = s3.get_object(Bucket=BUCKET, Key=key)["Body"]
        records: Any = fastavro.reader(body) if extension == ".avro" else map(json.loads, body.iter_lines())
        for record in records:
            values[record["Ip"]] = record[field]
    return values


def read_totals(s3: AwsClient) -> Totals:
    return Totals(
        event_counts=read_latest_values(s3, COUNT_TOPIC, ".json", "Count"),
        duration_sums=read_latest_values(s3, SUM_TOPIC, ".avro", "Sum"),
    )


def aggregate_events(environment: ExampleEnvironment) -> None:
    environment.start_servers("kinesis", "s3", "registry")
    environment.create_topics({"eventlogs": 2, COUNT_TOPIC: 2, SUM_TOPIC: 2})
    kinesis = create_aws_client(environment, "kinesis")
    s3 = create_aws_client(environment, "s3")
    kinesis.create_stream(StreamName=STREAM, ShardCount=2)
    kinesis.get_waiter("stream_exists").wait(StreamName=STREAM, WaiterConfig={"Delay": 1})
    environment.apply_definitions("connection", "kafka.toml", "kinesis.toml", "s3.toml", "registry.toml")
    task_file_names = sorted(path.name for path in environment.example_directory.glob("[1-4]-*.toml"))
    environment.apply_definitions("task", *task_file_names)

    events = generate_events(EVENT_COUNT)
    environment.print_step(f"Sending {len(events):,} log events to Kinesis")
    put_events(kinesis, events)

    expected_totals = compute_totals(events)
    environment.wait_for_result(expected_totals, lambda: read_totals(s3))
    object_keys = list_object_keys(s3, "")
    environment.print_step(f"The bucket has {len(object_keys)} objects, such as {object_keys[-1]}")
    for address, event_count in sorted(expected_totals.event_counts.items()):
        duration_sum = expected_totals.duration_sums[address]
        environment.print_step(f"  {address}: {event_count} events; total duration of passed events: {duration_sum}")


if __name__ == "__main__":
    run_example(aggregate_events)
