//! With `scripts/kafka up` running: `cargo run --example embedded`

use std::error::Error;
use std::time::Duration;

use docflume::{ConnectionString, Database, EtlTask, Transform};

fn main() -> Result<(), Box<dyn Error>> {
    let directory = tempfile::tempdir()?;
    let shop = Database::open(directory.path().join("Shop"))?;
    shop.put(
        "orders/1",
        r#"{"Total": 12.50, "@metadata": {"@collection": "Orders"}}"#,
    )?;

    let bootstrap_servers = std::env::args().nth(1).unwrap_or("127.0.0.1:9092".into());
    shop.put_connection_string(ConnectionString::kafka("main", bootstrap_servers))?;
    let script = Transform::on(["Orders"], "loadToEmbeddedOrders({ Id: id(this), Total: this.Total });");
    let task = shop.add_task(EtlTask::new("main").script(script).delete_after_push("EmbeddedOrders"))?;

    while shop.get("orders/1")?.is_some() {
        if let Some(error) = &shop.task_status(task.task_id)?.scripts[0].last_error {
            return Err(error.message.as_str().into());
        }
        std::thread::sleep(Duration::from_millis(100));
    }
    println!("published and deleted, under {}", task.scripts[0].transactional_id);
    Ok(())
}
