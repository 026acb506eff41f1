"""Loads payment files into a topic, appends a line to one file, and checks every key and value."""

import shutil
from contextlib import closing
from pathlib import Path
from typing import NamedTuple

from confluent_kafka import Consumer, TopicPartition
from example_environment import ExampleEnvironment, run_example

TOPIC = "payments"
APPENDED_FILE = "2027/01/04/transfers.txt"


class Record(NamedTuple):
    key: str
    value: str


def list_expected_records(directory: Path) -> list[Record]:
    """Returns a record for each line but a file's first. Its key is the file's URL and the line's end offset."""
    records = []
    for path in directory.rglob("*.txt"):
        comment_line, *lines = path.read_bytes().splitlines(keepends=True)
        end_offset = len(comment_line)
        for line in lines:
            end_offset += len(line)
            records.append(Record(f"{path.as_uri()}-{end_offset}", line.decode().rstrip("\r\n")))
    return sorted(records)


def publish_text_files(environment: ExampleEnvironment) -> None:
    environment.start_servers()
    environment.create_topics({TOPIC: 1})
    input_directory = environment.file_root / "payments"
    shutil.copytree(environment.example_directory / "payments", input_directory)
    environment.apply_definitions("connection", "kafka.toml")
    environment.apply_definitions("task", "payments.toml")

    consumed_records: list[Record] = []
    consumer_settings = {
        "bootstrap.servers": environment.get_address("kafka"),
        "group.id": "example",
        "isolation.level": "read_committed",
    }
    with closing(Consumer(consumer_settings)) as consumer:
        consumer.assign([TopicPartition(TOPIC, partition=0, offset=0)])

        def consume_records() -> list[Record]:
            """Polls the consumer, and returns all records consumed so far."""
            for message in consumer.consume(num_messages=100, timeout=0.2):
                key = (message.key() or b"").decode()
                value = (message.value() or b"").decode()
                environment.print_step(f"  {key}  {value}")
                consumed_records.append(Record(key, value))
            return sorted(consumed_records)

        environment.wait_for_result(list_expected_records(input_directory), consume_records)

        environment.print_step(f"Appending a line to {APPENDED_FILE}")
        with (input_directory / APPENDED_FILE).open("a") as file:
            file.write("2003,Erin Walsh,42.00,USD\n")
        environment.wait_for_result(list_expected_records(input_directory), consume_records)


if __name__ == "__main__":
    run_example(publish_text_files)
