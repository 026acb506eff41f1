//! A task that falls behind by more than the limit on retained versions.

use docflume::{Database, Health, Options, ParkedSelection};

use crate::test_database::{COPY_NUMBER_SCRIPT, TestDatabase, build_numbered_order, extract_numbers};

const MAX_RETAINED_BYTES: u64 = 50_000;
const PADDING_BYTES: usize = 1000;

fn put_padded_versions(database: &TestDatabase, numbers: impl Iterator<Item = u64>) {
    let padding_member = format!(r#"{{"Pad":"{}","#, "x".repeat(PADDING_BYTES));
    for number in numbers {
        let json = build_numbered_order(number).replacen('{', &padding_member, 1);
        database.put("orders/1", &json).unwrap();
    }
}

#[test]
fn oldest_versions_beyond_the_limit_are_reported_as_a_gap_until_it_is_discarded() {
    const VERSION_COUNT: u64 = 200;
    let mut database = TestDatabase::new();
    database.close();
    let options = Options {
        max_retained_bytes: MAX_RETAINED_BYTES,
        ..Options::default()
    };
    database.database = Database::open_with(database.get_database_directory(), options).unwrap();
    let task_id = database.start_task(database.build_etl_task(COPY_NUMBER_SCRIPT).into_disabled());
    put_padded_versions(&database, 0..11);
    let status = database.get_script_status(task_id);
    assert!(status.retained_bytes >= 10 * PADDING_BYTES as u64, "{status:?}");
    assert_eq!(status.parked, 0);

    put_padded_versions(&database, 11..VERSION_COUNT);
    assert!(database.get_script_status(task_id).retained_bytes <= MAX_RETAINED_BYTES);
    database.reopen();
    database.set_task_enabled(task_id, true).unwrap();
    let numbers = extract_numbers(&database.read_published_events(task_id));
    let dead_letter = database.list_dead_letters(task_id, None, 0, 9).unwrap().remove(0);
    let skipped_count = dead_letter.gap.unwrap().skipped_versions;
    assert_eq!(numbers, Vec::from_iter(skipped_count..VERSION_COUNT));
    assert!(numbers.len() > 10, "{numbers:?}");
    assert_eq!(database.wait_until_drained(task_id).health, Health::Impaired);

    let selection = ParkedSelection::for_documents([dead_letter.document_id]);
    assert_eq!(database.discard_dead_letters(task_id, &selection).unwrap(), 1);
    assert_eq!(database.wait_until_drained(task_id).health, Health::Healthy);
}
