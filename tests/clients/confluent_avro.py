"""Writes or checks one sample record with Confluent's serializers and with fastavro.

Usage: confluent_avro.py COMMAND BOOTSTRAP_SERVERS REGISTRY_URL TARGET

For the commands `produce` and `consume`, TARGET is a topic. For any other, it is an Avro container file to check.
"""

import sys
from datetime import UTC, date, datetime
from decimal import Decimal
from pathlib import Path

import fastavro
from confluent_kafka import Consumer, Producer, TopicPartition
from confluent_kafka.schema_registry import SchemaRegistryClient
from confluent_kafka.schema_registry.avro import AvroDeserializer, AvroSerializer
from confluent_kafka.serialization import MessageField, SerializationContext

SAMPLE = {
    "id": 9007199254740993,
    "price": Decimal("-1234567890.123456789012"),
    "ratio": 0.1,
    "note": None,
    "kind": "B",
    "at": datetime(2027, 1, 4, 13, 0, 0, 123000, UTC),
    "day": date(1969, 12, 31),
    "raw": b"\x00\xff",
    "tags": {"a": 1, "b": "é"},
    "lines": [{"n": 1, "next": {"n": 2, "next": None}}],
    "source": "web",
}
KEY_SCHEMA = '{"type": "record", "name": "Key", "fields": [{"name": "id", "type": "int"}]}'
TIMEOUT_SECONDS = 60


def produce_sample(bootstrap_servers: str, registry: SchemaRegistryClient, topic: str) -> None:
    value_schema = Path(__file__).with_name("every_type.avsc").read_text()
    # Without the tuple, fastavro would write the 1 as the union's double.
    record = {**SAMPLE, "tags": {"a": ("long", 1), "b": "é"}}
    value = AvroSerializer(registry, value_schema)(record, SerializationContext(topic, MessageField.VALUE))
    key = AvroSerializer(registry, KEY_SCHEMA)({"id": 7}, SerializationContext(topic, MessageField.KEY))
    producer = Producer({"bootstrap.servers": bootstrap_servers})
    producer.produce(topic, value, key)
    undelivered_count = producer.flush(TIMEOUT_SECONDS)
    assert undelivered_count == 0


def check_first_message(bootstrap_servers: str, registry: SchemaRegistryClient, topic: str) -> None:
    consumer = Consumer({"bootstrap.servers": bootstrap_servers, "group.id": "python"})
    consumer.assign([TopicPartition(topic, partition=0, offset=0)])
    message = consumer.poll(TIMEOUT_SECONDS)
    assert message is not None, f"no message in {topic} after {TIMEOUT_SECONDS} s"
    record = AvroDeserializer(registry)(message.value(), SerializationContext(topic, MessageField.VALUE))
    assert record == SAMPLE, record


def check_container_file(path: Path) -> None:
    with path.open("rb") as file:
        records = list(fastavro.reader(file))
    assert records == [SAMPLE], records


def main() -> None:
    command, bootstrap_servers, registry_url, target = sys.argv[1:]
    registry = SchemaRegistryClient({"url": registry_url})
    match command:
        case "produce":
            produce_sample(bootstrap_servers, registry, target)
        case "consume":
            check_first_message(bootstrap_servers, registry, target)
        case _:
            check_container_file(Path(target))


if __name__ == "__main__":
    main()
