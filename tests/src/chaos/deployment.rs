//! The server, proxies and broker of a campaign.

use std::path::Path;
use std::time::Duration;

use docflume_client::{ConnectionString, Database, Guarantee};
use tempfile::TempDir;

use crate::broker::Broker;
use crate::process::find_free_port;
use crate::proxy::{ApiKey, Proxy};
use crate::server::Server;

const RESTRICTED_USER: &str = "restricted";
const RESTRICTED_PASSWORD: &str = "restricted-password";
/// Exceeds any restart of the broker. If a transaction times out while Kafka 4.4's only broker is starting, it hangs.
pub const LONG_TRANSACTION_TIMEOUT: Duration = Duration::from_mins(10);
/// How often the broker aborts the transactions that have timed out.
pub const TRANSACTION_EXPIRY_INTERVAL: Duration = Duration::from_millis(500);

/// A Kafka user. Each has its own proxy and connection string.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Principal {
    /// Has only RavenDB's two grants: WRITE on its topics, and WRITE and DESCRIBE on its transactional IDs.
    Restricted,
    /// A super user. Its proxy hides `DescribeTransactions`, as an older broker would, so its receipts are offsets.
    Unrestricted,
}

impl Principal {
    /// Returns the name of the connection string, which is also the prefix of the topics that it writes to.
    pub fn get_name(self) -> &'static str {
        match self {
            Self::Restricted => "Restricted",
            Self::Unrestricted => "Unrestricted",
        }
    }
}

/// A server that reaches a broker with ACLs through two proxies. The server keeps its address across restarts.
pub struct Deployment {
    pub database: Database,
    pub server: Server,
    pub broker: Broker,
    pub file_root: TempDir,
    /// The guarantee of the Kafka ETL tasks.
    pub guarantee: Guarantee,
    restricted_proxy: Proxy,
    unrestricted_proxy: Proxy,
    data_directory: TempDir,
    listen_address: String,
}

impl Deployment {
    pub fn start(guarantee: Guarantee) -> Self {
        let sasl_port = find_free_port();
        let broker = start_broker(sasl_port);
        add_restricted_grants(&broker);
        let unrestricted_proxy = Proxy::start(&broker);
        unrestricted_proxy.hide_api(ApiKey::DescribeTransactions);
        let file_root = TempDir::new().unwrap();
        let data_directory = TempDir::new().unwrap();
        let listen_address = format!("127.0.0.1:{}", find_free_port());
        let server = start_server(data_directory.path(), &listen_address, file_root.path());
        let deployment = Self {
            database: server.create_database("Shop"),
            server,
            broker,
            file_root,
            guarantee,
            restricted_proxy: Proxy::start_for_port(sasl_port),
            unrestricted_proxy,
            data_directory,
            listen_address,
        };
        for principal in [Principal::Restricted, Principal::Unrestricted] {
            deployment.put_connection_string(principal, LONG_TRANSACTION_TIMEOUT);
        }
        deployment
    }

    pub fn get_proxy(&self, principal: Principal) -> &Proxy {
        match principal {
            Principal::Restricted => &self.restricted_proxy,
            Principal::Unrestricted => &self.unrestricted_proxy,
        }
    }

    pub fn get_proxies(&self) -> [&Proxy; 2] {
        [&self.restricted_proxy, &self.unrestricted_proxy]
    }

    pub fn put_connection_string(&self, principal: Principal, transaction_timeout: Duration) {
        let mut connection_string =
            ConnectionString::kafka(principal.get_name(), self.get_proxy(principal).get_address())
                .with_option("transaction.timeout.ms", transaction_timeout.as_millis().to_string());
        if principal == Principal::Restricted {
            connection_string = connection_string
                .with_option("security.protocol", "sasl_plaintext")
                .with_option("sasl.mechanism", "PLAIN")
                .with_option("sasl.username", RESTRICTED_USER)
                .with_option("sasl.password", RESTRICTED_PASSWORD);
        }
        self.database.put_connection_string(connection_string).unwrap();
    }

    /// Kills the server with `SIGKILL`, and clears the faults of the proxies.
    pub fn kill_server(&mut self) {
        self.server.process.kill();
        self.clear_network_faults();
    }

    pub fn restart_server(&mut self) {
        self.server = start_server(self.data_directory.path(), &self.listen_address, self.file_root.path());
    }

    pub fn clear_network_faults(&self) {
        for proxy in self.get_proxies() {
            proxy.clear_fault();
        }
    }
}

/// The anonymous user of the plaintext listener is a super user.
fn start_broker(sasl_port: u16) -> Broker {
    let listeners = format!("PLAINTEXT://127.0.0.1:@PORT@,SASL://127.0.0.1:{sasl_port}");
    Broker::start(&format!(
        "listeners={listeners},CONTROLLER://127.0.0.1:@CONTROLLER_PORT@
        advertised.listeners={listeners}
        listener.security.protocol.map=PLAINTEXT:PLAINTEXT,CONTROLLER:PLAINTEXT,SASL:SASL_PLAINTEXT
        sasl.enabled.mechanisms=PLAIN
        listener.name.sasl.plain.sasl.jaas.config=org.apache.kafka.common.security.plain.PlainLoginModule required \
            user_{RESTRICTED_USER}=\"{RESTRICTED_PASSWORD}\";
        authorizer.class.name=org.apache.kafka.metadata.authorizer.StandardAuthorizer
        super.users=User:ANONYMOUS
        transaction.abort.timed.out.transaction.cleanup.interval.ms={}",
        TRANSACTION_EXPIRY_INTERVAL.as_millis()
    ))
}

/// One command adds both grants. The DESCRIBE that it adds on the topics is implied by WRITE anyway.
fn add_restricted_grants(broker: &Broker) {
    let arguments = format!(
        "--bootstrap-server {} --add --allow-principal User:{RESTRICTED_USER} --operation Write --operation Describe \
         --resource-pattern-type prefixed --topic {} --transactional-id docflume.",
        broker.get_address(),
        Principal::Restricted.get_name()
    );
    broker.run_tool(
        "org.apache.kafka.tools.AclCommand",
        &Vec::from_iter(arguments.split(' ')),
    );
}

fn start_server(data_directory: &Path, listen_address: &str, file_root: &Path) -> Server {
    Server::start_with(
        data_directory,
        &["--listen", listen_address, "--file-root", file_root.to_str().unwrap()],
    )
}
