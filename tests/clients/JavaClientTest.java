// Checks RavenDB's Java client against SERVER_URL. Run it with scripts/lib/java.

import module java.base;

import net.ravendb.client.documents.DocumentStore;
import net.ravendb.client.documents.bulkInsert.BulkInsertOptions;
import net.ravendb.client.documents.operations.*;
import net.ravendb.client.documents.operations.connectionStrings.*;
import net.ravendb.client.documents.operations.etl.*;
import net.ravendb.client.documents.operations.etl.queue.*;
import net.ravendb.client.documents.operations.ongoingTasks.*;
import net.ravendb.client.documents.operations.queueSink.*;
import net.ravendb.client.exceptions.ConcurrencyException;
import net.ravendb.client.exceptions.RavenException;
import net.ravendb.client.exceptions.database.DatabaseDoesNotExistException;
import net.ravendb.client.http.HttpCompressionAlgorithm;
import net.ravendb.client.serverwide.DatabaseRecord;
import net.ravendb.client.serverwide.DatabaseRecordWithEtag;
import net.ravendb.client.serverwide.operations.*;

public static class Order {
    public String id;
    public long total;

    public Order() {}

    Order(long total) {
        this.total = total;
    }
}

public static class Parcel extends Order {}

/** The smallest positive integer that a double cannot represent. */
static final long LARGE_TOTAL = 9007199254740993L;
static final Duration WAIT_TIMEOUT = Duration.ofSeconds(120);
static final Duration POLL_INTERVAL = Duration.ofMillis(50);
static final String KAFKA = System.getenv("KAFKA");
static final String TOPIC = System.getenv("TOPIC");

DocumentStore store;

void main() throws Exception {
    try (var defaultStore = openStore(HttpCompressionAlgorithm.Gzip)) {
        store = defaultStore;
        testDatabases();
        testSessions();
        testOptimisticConcurrency();
        testBulkInsert();
        testZstdCompression();
        testConnectionStrings();
        testEtlTaskAndQueueSink();
        testUnsupportedFeatures();
        store.maintenance().server().send(new DeleteDatabasesOperation(store.getDatabase(), true));
        assertEquals(false, listDatabases().contains("Java"));
    }
}

DocumentStore openStore(HttpCompressionAlgorithm compression) throws Exception {
    var newStore = new DocumentStore(System.getenv("SERVER_URL"), "Java");
    newStore.getConventions().setHttpCompressionAlgorithm(compression);
    newStore.getConventions().setUseHttpCompression(true);
    // The client's class loader cannot see the classes of a program that is launched from source.
    newStore.getConventions()
        .setFindJavaClassByName(name -> name.equals(Parcel.class.getName()) ? Parcel.class : Order.class);
    if (System.getenv("CERTIFICATES") instanceof String directory) {
        newStore.setCertificate(KeyStore.getInstance(new File(directory, "admin.pfx"), new char[0]));
        var trustStore = KeyStore.getInstance("PKCS12");
        trustStore.load(null, null);
        try (var input = Files.newInputStream(Path.of(directory, "certificates/server.crt"))) {
            trustStore.setCertificateEntry("server", CertificateFactory.getInstance("X.509").generateCertificate(input));
        }
        newStore.setTrustStore(trustStore);
    }
    newStore.initialize();
    return newStore;
}

void testDatabases() {
    var creation = new CreateDatabaseOperation(new DatabaseRecord(store.getDatabase()));
    assertEquals("Java", store.maintenance().server().send(creation).getName());
    assertEquals(true, listDatabases().contains("Java"));
    assertEquals("Java", getDatabaseRecord().getDatabaseName());
    assertThrows(ConcurrencyException.class, "already exists", () -> store.maintenance().server().send(creation));
    assertThrows(DatabaseDoesNotExistException.class, "Missing", () -> store.openSession("Missing").load(Order.class, "a"));
}

void testSessions() {
    try (var session = store.openSession()) {
        for (long total : List.of(1L, 2L, LARGE_TOTAL)) {
            session.store(new Order(total));
        }
        session.saveChanges();
    }
    try (var session = store.openSession()) {
        assertEquals(LARGE_TOTAL, session.load(Order.class, "orders/3-A").total);
        assertEquals(null, session.load(Order.class, "missing"));
        var ids = Stream.concat(Stream.of("orders/2-A"), IntStream.range(0, 200).mapToObj(index -> "missing/" + index));
        var orders = session.load(Order.class, ids.toList());
        assertEquals(2L, orders.get("orders/2-A").total);
        assertEquals(null, orders.get("missing/0"));
        assertEquals(3, session.advanced().loadStartingWith(Order.class, "orders/").length);
        session.delete("orders/2-A");
        session.saveChanges();
    }
    try (var session = store.openSession()) {
        assertEquals(true, session.advanced().exists("orders/1-A"));
        assertEquals(false, session.advanced().exists("orders/2-A"));
        var lastModified = session.advanced().getLastModifiedFor(session.load(Order.class, "orders/1-A"));
        assertEquals(true, Duration.between(lastModified.toInstant(), Instant.now()).abs().toMinutes() < 30);
    }
}

void testOptimisticConcurrency() {
    try (var firstSession = store.openSession(); var secondSession = store.openSession()) {
        for (var session : List.of(firstSession, secondSession)) {
            session.advanced().setUseOptimisticConcurrency(true);
            session.load(Order.class, "orders/1-A").total += 10;
        }
        firstSession.saveChanges();
        assertThrows(ConcurrencyException.class, "orders/1-A", secondSession::saveChanges);
    }
    assertEquals(11L, loadOrder("orders/1-A").total);
}

void testBulkInsert() {
    for (boolean useCompression : List.of(false, true)) {
        insertOrders(store, useCompression);
    }
    assertEquals(2002L, countOrders());
    assertEquals(true, store.maintenance().send(new GetStatisticsOperation()).getCountOfDocuments() > 2002);
    assertThrows(RuntimeException.class, "orders/1-A", () -> {
        try (var bulkInsert = store.bulkInsert()) {
            bulkInsert.store(new Parcel(), "orders/1-A");
        }
    });
}

void testZstdCompression() throws Exception {
    try (var zstdStore = openStore(HttpCompressionAlgorithm.Zstd); var session = zstdStore.openSession()) {
        session.store(new Order(7), "orders/zstd");
        session.saveChanges();
        insertOrders(zstdStore, true);
    }
    assertEquals(7L, loadOrder("orders/zstd").total);
    assertEquals(3003L, countOrders());
}

void testConnectionStrings() {
    store.maintenance().send(new PutConnectionStringOperation<>(buildConnectionString("main")));
    store.maintenance().send(new PutConnectionStringOperation<>(buildConnectionString("temporary")));
    store.maintenance().send(new RemoveConnectionStringOperation<>(buildConnectionString("temporary")));
    var connectionStrings = store.maintenance().send(new GetConnectionStringsOperation()).getQueueConnectionStrings();
    assertEquals(Set.of("main"), connectionStrings.keySet());
    assertEquals(KAFKA, connectionStrings.get("main").getKafkaConnectionSettings().getBootstrapServers());
}

/** An ETL task publishes a document, and a queue sink stores a copy of it. */
void testEtlTaskAndQueueSink() throws InterruptedException {
    var maintenance = store.maintenance();
    var transformation = new Transformation();
    transformation.setName("publish");
    transformation.setCollections(List.of("Parcels"));
    transformation.setScript("loadTo" + TOPIC + "(this)");
    var etl = new QueueEtlConfiguration();
    etl.setName("etl");
    etl.setConnectionStringName("main");
    etl.setBrokerType(QueueBrokerType.KAFKA);
    etl.setTransforms(List.of(transformation));
    long etlId = maintenance.send(new AddEtlOperation<>(etl)).getTaskId();

    var script = new QueueSinkScript();
    script.setName("copy");
    script.setQueues(List.of(TOPIC));
    script.setScript("put('copy', { total: this.total })");
    var sink = new QueueSinkConfiguration();
    sink.setName("sink");
    sink.setConnectionStringName("main");
    sink.setBrokerType(QueueBrokerType.KAFKA);
    sink.setScripts(List.of(script));
    long sinkId = maintenance.send(new AddQueueSinkOperation<>(sink)).getTaskId();

    try (var session = store.openSession()) {
        var parcel = new Parcel();
        parcel.total = LARGE_TOTAL;
        session.store(parcel);
        session.saveChanges();
    }
    assertEquals(LARGE_TOTAL, waitForOrder("copy").total);
    assertEquals(etlId, getDatabaseRecord().getQueueEtls().getFirst().getTaskId());
    assertEquals(sinkId, getDatabaseRecord().getQueueSinks().getFirst().getTaskId());

    transformation.setScript(transformation.getScript() + " // edited");
    maintenance.send(new UpdateEtlOperation<>(etlId, etl));
    maintenance.send(new ResetEtlOperation("etl", "publish"));
    maintenance.send(new ToggleOngoingTaskStateOperation(etlId, OngoingTaskType.QUEUE_ETL, true));
    var etlInfo = (OngoingTaskQueueEtl) maintenance.send(new GetOngoingTaskInfoOperation("etl", OngoingTaskType.QUEUE_ETL));
    assertEquals(OngoingTaskState.DISABLED, etlInfo.getTaskState());
    assertEquals(transformation.getScript(), etlInfo.getConfiguration().getTransforms().getFirst().getScript());

    script.setScript(script.getScript() + " // edited");
    maintenance.send(new UpdateQueueSinkOperation<>(sinkId, sink));
    var sinkInfo = (OngoingTaskQueueSink) maintenance.send(new GetOngoingTaskInfoOperation(sinkId, OngoingTaskType.QUEUE_SINK));
    assertEquals(script.getScript(), sinkInfo.getConfiguration().getScripts().getFirst().getScript());

    maintenance.send(new DeleteOngoingTaskOperation(etlId, OngoingTaskType.QUEUE_ETL));
    maintenance.send(new DeleteOngoingTaskOperation(sinkId, OngoingTaskType.QUEUE_SINK));
    assertEquals(List.of(), getDatabaseRecord().getQueueEtls());
    assertEquals(List.of(), getDatabaseRecord().getQueueSinks());
    transformation.setScript("loadToA(");
    assertThrows(RavenException.class, "SyntaxError", () -> maintenance.send(new AddEtlOperation<>(etl)));
}

void testUnsupportedFeatures() {
    try (var session = store.openSession()) {
        assertThrows(RavenException.class, "does not support RQL queries", () -> session.query(Order.class).toList());
        session.advanced().waitForReplicationAfterSaveChanges(options -> options.numberOfReplicas(1));
        session.store(new Order(1), "orders/replicated");
        assertThrows(RavenException.class, "does not support replication", session::saveChanges);
    }
    assertEquals(null, loadOrder("orders/replicated"));
}

QueueConnectionString buildConnectionString(String name) {
    var settings = new KafkaConnectionSettings();
    settings.setBootstrapServers(KAFKA);
    var connectionString = new QueueConnectionString();
    connectionString.setName(name);
    connectionString.setBrokerType(QueueBrokerType.KAFKA);
    connectionString.setKafkaConnectionSettings(settings);
    return connectionString;
}

void insertOrders(DocumentStore targetStore, boolean useCompression) {
    var options = new BulkInsertOptions();
    options.setUseCompression(useCompression);
    try (var bulkInsert = targetStore.bulkInsert(options)) {
        for (int total = 0; total < 1000; total++) {
            bulkInsert.store(new Order(total));
        }
    }
}

long countOrders() {
    return store.maintenance().send(new GetCollectionStatisticsOperation()).getCollections().get("Orders");
}

List<String> listDatabases() {
    return List.of(store.maintenance().server().send(new GetDatabaseNamesOperation(0, 100)));
}

DatabaseRecordWithEtag getDatabaseRecord() {
    return store.maintenance().server().send(new GetDatabaseRecordOperation(store.getDatabase()));
}

Order loadOrder(String id) {
    try (var session = store.openSession()) {
        return session.load(Order.class, id);
    }
}

Order waitForOrder(String id) throws InterruptedException {
    var deadline = Instant.now().plus(WAIT_TIMEOUT);
    while (Instant.now().isBefore(deadline)) {
        if (loadOrder(id) instanceof Order order) {
            return order;
        }
        Thread.sleep(POLL_INTERVAL);
    }
    throw new AssertionError("timed out waiting for document " + id);
}

void assertEquals(Object expected, Object actual) {
    if (!Objects.equals(expected, actual)) {
        throw new AssertionError("expected " + expected + ", but got " + actual);
    }
}

/** `expectedText` may be in the message of the exception or of any of its causes. */
void assertThrows(Class<? extends RuntimeException> expectedType, String expectedText, Runnable action) {
    try {
        action.run();
    } catch (RuntimeException exception) {
        var causes = Stream.<Throwable>iterate(exception, Objects::nonNull, Throwable::getCause);
        if (expectedType.isInstance(exception) && causes.anyMatch(cause -> cause.toString().contains(expectedText))) {
            return;
        }
        throw new AssertionError("expected " + expectedType.getName() + " with '" + expectedText + "'", exception);
    }
    throw new AssertionError("expected " + expectedType.getName() + ", but nothing was thrown");
}
