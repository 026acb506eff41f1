//! With `docflume serve` and `scripts/kafka up` running: `cargo run -p docflume-client --example remote`

use docflume_client::{Client, ConnectionString, EtlTask, Result, TailRequest, Transform};

fn main() -> Result<()> {
    let mut arguments = std::env::args().skip(1);
    let server_url = arguments.next().unwrap_or("http://127.0.0.1:8080".into());
    let bootstrap_servers = arguments.next().unwrap_or("127.0.0.1:9092".into());

    let client = Client::new(&server_url)?;
    client.delete_database("Example", true)?;
    let database = client.create_database("Example")?;
    database.put(
        "orders/1",
        r#"{"Total": 12.50, "@metadata": {"@collection": "Orders"}}"#,
    )?;

    database.put_connection_string(ConnectionString::kafka("main", bootstrap_servers))?;
    let script = Transform::on(["Orders"], "loadToRemoteOrders({ Id: id(this), Total: this.Total });");
    let saved_task = database.add_task(EtlTask::new("main").script(script))?;
    println!("transactional ID: {}", saved_task.scripts[0].transactional_id);

    let request = TailRequest {
        connection_string_name: "main".into(),
        topics: vec!["RemoteOrders".into()],
        last: 10,
    };
    for event in database.tail(&request)?.take(1) {
        println!("published: {}", event?.value.unwrap_or_default());
    }
    Ok(())
}
