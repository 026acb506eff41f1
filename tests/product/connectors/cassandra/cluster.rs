//! The choice of the local datacenter.

use docflume::{CassandraTask, Consistency};
use serde_json::json;

use super::proxy::{CONTACT_POINT_ADDRESS, CqlProxy, LOCAL_DATACENTER, MAPPED_ADDRESS};
use super::support::{SELECT_ALL_KCQL, build_cassandra_task, create_database_and_keyspace};

#[test]
fn local_consistency_uses_only_the_datacenter_of_the_contact_points() {
    let (database, keyspace) = create_database_and_keyspace(&["t (id int PRIMARY KEY)"]);
    let proxy = CqlProxy::start(
        &keyspace,
        &[(LOCAL_DATACENTER, CONTACT_POINT_ADDRESS), ("remote", MAPPED_ADDRESS)],
    );
    database.put_connection_string(proxy.build_connection_string()).unwrap();
    database.send_values((0..200).map(|id| json!({ "id": id }).to_string()));
    let task_id = database.start_task(build_cassandra_task(&database, &keyspace, SELECT_ALL_KCQL));
    database.wait_for_records(task_id, 200);
    assert_eq!(
        proxy.count_write_connections(),
        2,
        "expected one connection for each local node"
    );
}

#[test]
fn contact_points_in_two_datacenters_require_the_datacenter_option() {
    let (database, keyspace) = create_database_and_keyspace(&["t (id int PRIMARY KEY)"]);
    let proxy = CqlProxy::start(&keyspace, &[("remote", CONTACT_POINT_ADDRESS)]);
    let definition = build_cassandra_task(&database, &keyspace, SELECT_ALL_KCQL);
    database.put_connection_string(proxy.build_connection_string()).unwrap();
    database.assert_task_rejected(
        definition.clone(),
        "set the option 'datacenter' to one of: datacenter1, remote",
    );
    database.start_task(
        CassandraTask {
            consistency: Consistency::Quorum,
            ..definition.clone()
        }
        .into_disabled(),
    );

    database
        .put_connection_string(proxy.build_connection_string().with_option("datacenter", "misspelled"))
        .unwrap();
    database.assert_task_rejected(
        definition.clone(),
        "the option 'datacenter' must be one of: datacenter1, remote",
    );

    database
        .put_connection_string(
            proxy
                .build_connection_string()
                .with_option("datacenter", LOCAL_DATACENTER),
        )
        .unwrap();
    database.send_values((0..200).map(|id| json!({ "id": id }).to_string()));
    let task_id = database.start_task(definition);
    database.wait_for_records(task_id, 200);
    assert_eq!(proxy.count_write_connections(), 1);
}
