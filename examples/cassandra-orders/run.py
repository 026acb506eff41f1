"""Writes Avro orders to a topic with Confluent's serializer, and checks the resulting Cassandra rows."""

from typing import NamedTuple

from cassandra.cluster import Cluster, Session
from confluent_kafka import Producer
from confluent_kafka.schema_registry import SchemaRegistryClient
from confluent_kafka.schema_registry.avro import AvroSerializer
from confluent_kafka.serialization import MessageField, SerializationContext
from example_environment import ExampleEnvironment, ExampleError, run_example


class Order(NamedTuple):
    """The field names are those of order.avsc and of the table's columns."""

    id: int
    created: str
    product: str
    qty: int
    price: float


ORDERS = [
    Order(1, "2016-05-06 13:53:00", "OP-DAX-P-20150201-95.7", 100, 94.2),
    Order(2, "2016-05-06 13:54:00", "OP-DAX-C-20150201-100", 100, 99.5),
    Order(3, "2016-05-06 13:55:00", "FU-DATAMOUNTAINEER-20150201-100", 100, 10000),
    Order(4, "2016-05-06 13:56:00", "FU-KOSPI-C-20150201-100", 100, 150),
]
TOPIC = "orders-topic"
CREATE_KEYSPACE = "CREATE KEYSPACE demo WITH replication = {'class': 'SimpleStrategy', 'replication_factor': 1}"
CREATE_TABLE = """
    CREATE TABLE demo.orders (id int, created varchar, product varchar, qty int, price float, PRIMARY KEY (id, created))
"""
REQUEST_TIMEOUT_SECONDS = 60
# A float column has about seven significant digits.
PRICE_DECIMAL_PLACES = 4


def produce_orders(environment: ExampleEnvironment) -> None:
    registry = SchemaRegistryClient({"url": f"http://{environment.get_address('registry')}/apis/ccompat/v7"})
    serializer = AvroSerializer(registry, (environment.example_directory / "order.avsc").read_text())
    producer = Producer({"bootstrap.servers": environment.get_address("kafka")})
    for order in ORDERS:
        producer.produce(TOPIC, serializer(order._asdict(), SerializationContext(TOPIC, MessageField.VALUE)))
    undelivered_count = producer.flush(REQUEST_TIMEOUT_SECONDS)
    if undelivered_count > 0:
        raise ExampleError(f"{undelivered_count} orders were not delivered to Kafka in {REQUEST_TIMEOUT_SECONDS} s")


def read_orders(session: Session) -> list[Order]:
    orders = []
    for row in session.execute("SELECT * FROM demo.orders"):
        price = row.price and round(row.price, PRICE_DECIMAL_PLACES)
        orders.append(Order(row.id, row.created, row.product, row.qty, price))
    return sorted(orders)


def store_orders(environment: ExampleEnvironment) -> None:
    environment.start_servers("cassandra", "registry")
    environment.create_topics({TOPIC: 1})
    with Cluster(["127.0.0.1"], port=environment.ports["cassandra"], schema_metadata_enabled=False) as cluster:
        session = cluster.connect()
        environment.print_step("Creating the table demo.orders")
        session.execute(CREATE_KEYSPACE, timeout=REQUEST_TIMEOUT_SECONDS)
        session.execute(CREATE_TABLE, timeout=REQUEST_TIMEOUT_SECONDS)
        environment.apply_definitions("connection", "kafka.toml", "registry.toml", "cassandra.toml")
        environment.apply_definitions("task", "orders.toml")
        environment.print_step(f"Writing {len(ORDERS)} Avro orders to {TOPIC}")
        produce_orders(environment)

        environment.wait_for_result(ORDERS, lambda: read_orders(session))
        for order in read_orders(session):
            environment.print_step(f"  {order}")


if __name__ == "__main__":
    run_example(store_orders)
