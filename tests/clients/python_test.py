"""Checks RavenDB's Python client against SERVER_URL.

If RAVENDB is set, that server is a real RavenDB, and the tests of the features that both servers have must pass there.
"""

import os
import time
import unittest

from confluent_kafka import Producer
from ravendb import CreateDatabaseOperation, DocumentStore, GetCollectionStatisticsOperation, GetDatabaseRecordOperation
from ravendb.documents.operations.connection_string.get_connection_string_operation import GetConnectionStringsOperation
from ravendb.documents.operations.connection_string.put_connection_string_operation import PutConnectionStringOperation
from ravendb.documents.operations.connection_string.remove_connection_string_operation import (
    RemoveConnectionStringOperation,
)
from ravendb.documents.operations.etl.queue.connection import QueueBrokerType, QueueConnectionString
from ravendb.documents.operations.etl.queue.kafka_connection_settings import KafkaConnectionSettings
from ravendb.documents.operations.ongoing_tasks import (
    DeleteOngoingTaskOperation,
    GetOngoingTaskInfoOperation,
    OngoingTaskState,
    OngoingTaskType,
    ToggleOngoingTaskStateOperation,
)
from ravendb.documents.operations.queue_sink import (
    AddQueueSinkOperation,
    QueueSinkConfiguration,
    QueueSinkScript,
    UpdateQueueSinkOperation,
)
from ravendb.exceptions.raven_exceptions import ConcurrencyException
from ravendb.serverwide.database_record import DatabaseRecord

# The smallest positive integer that a double cannot represent.
LARGE_TOTAL = 9007199254740993
TIMEOUT_SECONDS = 60
POLL_INTERVAL_SECONDS = 0.05

skip_on_ravendb = unittest.skipIf("RAVENDB" in os.environ, "the test applies only to Docflume")


class Order:
    def __init__(self, total: int = 0) -> None:
        self.total = total


class OfficialClientTest(unittest.TestCase):
    def setUp(self) -> None:
        self.store = DocumentStore(os.environ["SERVER_URL"], f"{self._testMethodName}{os.getpid()}")
        if certificate_directory := os.environ.get("CERTIFICATES"):
            self.store.certificate_pem_path = f"{certificate_directory}/admin.pem"
            self.store.trust_store_path = f"{certificate_directory}/certificates/server.crt"
        self.store.initialize()
        self.addCleanup(self.store.close)
        self.store.maintenance.server.send(CreateDatabaseOperation(DatabaseRecord(self.store.database)))
        with self.store.open_session() as session:
            for total in (1, 2, LARGE_TOTAL):
                session.store(Order(total))
            session.save_changes()

    def test_database_record_has_the_database_name(self) -> None:
        self.assertEqual(self.get_database_record().database_name, self.store.database)

    def test_session_loads_stores_and_deletes(self) -> None:
        with self.store.open_session() as session:
            self.assertEqual(session.load("orders/3-A", Order).total, LARGE_TOTAL)
            self.assertIsNone(session.load("missing", Order))
            orders = session.load(["orders/1-A", "orders/2-A"], Order)
            self.assertEqual(sorted(order.total for order in orders.values()), [1, 2])
            self.assertEqual(len(session.load_starting_with("orders/", Order)), 3)
            session.delete("orders/1-A")
            session.store(Order(4), "orders/4")
            session.save_changes()
        with self.store.open_session() as session:
            self.assertIsNone(session.load("orders/1-A", Order))
            # This client's `exists` encodes a hyphen in an id incorrectly, so these ids have none.
            self.assertTrue(session.advanced.exists("orders/4"))
            self.assertFalse(session.advanced.exists("orders/5"))

    def test_concurrent_update_is_rejected(self) -> None:
        with self.store.open_session() as first_session, self.store.open_session() as second_session:
            for session in (first_session, second_session):
                session.advanced.use_optimistic_concurrency = True
                session.load("orders/1-A", Order).total += 1
            first_session.save_changes()
            self.assertRaises(ConcurrencyException, second_session.save_changes)

    def test_bulk_insert_stores_all_documents(self) -> None:
        with self.store.bulk_insert() as bulk_insert:
            for total in range(2000):
                bulk_insert.store(Order(total))
        statistics = self.store.maintenance.send(GetCollectionStatisticsOperation())
        self.assertEqual(statistics.collections["Orders"], 2003)

    def test_connection_string_is_saved_and_removed(self) -> None:
        connection = self.put_connection_string()
        connections = self.store.maintenance.send(GetConnectionStringsOperation()).queue_connection_strings
        self.assertEqual(connections["main"].kafka_settings.bootstrap_servers, os.environ["KAFKA"])
        self.store.maintenance.send(RemoveConnectionStringOperation(connection))
        self.assertFalse(self.store.maintenance.send(GetConnectionStringsOperation()).queue_connection_strings)

    @skip_on_ravendb
    def test_queue_sink_is_added_updated_and_deleted(self) -> None:
        maintenance = self.store.maintenance
        task_type = OngoingTaskType.QUEUE_SINK
        topic = f"{os.environ['TOPIC']}Sink"
        self.put_connection_string()
        producer = Producer({"bootstrap.servers": os.environ["KAFKA"]})

        def assert_message_is_stored(total: int, document_id: str) -> None:
            producer.produce(topic, f'{{"total": {total}}}')
            self.assertEqual(producer.flush(TIMEOUT_SECONDS), 0)
            self.assertEqual(self.wait_for_order(document_id).total, total)

        script = QueueSinkScript("s", [topic], 'put("first", this)')
        sink = QueueSinkConfiguration("sink", QueueBrokerType.KAFKA, "main", [script])
        task_id = maintenance.send(AddQueueSinkOperation(sink)).task_id
        [saved_sink] = self.get_database_record().queue_sinks
        self.assertEqual(saved_sink.task_id, task_id)
        self.assertEqual(saved_sink.name, "sink")
        self.assertEqual(saved_sink.scripts[0].queues, [topic])
        assert_message_is_stored(LARGE_TOTAL, "first")

        script.script = 'put("second/" + this.total, this)'
        maintenance.send(UpdateQueueSinkOperation(task_id, sink))
        maintenance.send(ToggleOngoingTaskStateOperation(task_id, task_type, True))
        task_info = maintenance.send(GetOngoingTaskInfoOperation("sink", task_type))
        self.assertEqual(task_info.task_state, OngoingTaskState.DISABLED)
        self.assertEqual(task_info.configuration.scripts[0].script, script.script)
        maintenance.send(ToggleOngoingTaskStateOperation("sink", task_type, False))
        task_info = maintenance.send(GetOngoingTaskInfoOperation(task_id, task_type))
        self.assertEqual(task_info.task_state, OngoingTaskState.ENABLED)
        assert_message_is_stored(2, "second/2")

        maintenance.send(DeleteOngoingTaskOperation(task_id, task_type))
        self.assertEqual(self.get_database_record().queue_sinks, [])

    @skip_on_ravendb
    def test_query_is_rejected(self) -> None:
        with self.store.open_session() as session, self.assertRaisesRegex(Exception, "does not support RQL"):
            list(session.query(object_type=Order))

    def get_database_record(self) -> DatabaseRecord:
        return self.store.maintenance.server.send(GetDatabaseRecordOperation(self.store.database))

    def put_connection_string(self) -> QueueConnectionString:
        settings = KafkaConnectionSettings(os.environ["KAFKA"])
        connection = QueueConnectionString("main", QueueBrokerType.KAFKA, kafka_settings=settings)
        self.store.maintenance.send(PutConnectionStringOperation(connection))
        return connection

    def wait_for_order(self, document_id: str) -> Order:
        deadline = time.monotonic() + TIMEOUT_SECONDS
        while time.monotonic() < deadline:
            with self.store.open_session() as session:
                if order := session.load(document_id, Order):
                    return order
            time.sleep(POLL_INTERVAL_SECONDS)
        self.fail(f"timed out waiting for document {document_id}")


if __name__ == "__main__":
    unittest.main()
