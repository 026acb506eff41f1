//! Commands that take effect once: writes with a request id, and the assignment of the database id.

use chrono::TimeDelta;
use uuid::Uuid;

use super::test_store::{NOW, TestStore, build_put};
use crate::{Command, Error};

fn build_write_once(request_id: &str, document_id: &str) -> Command {
    Command::WriteOnce {
        request_id: request_id.into(),
        operations: vec![build_put(document_id, "Users")],
    }
}

#[test]
fn repeated_request_returns_the_first_reply_for_an_hour() {
    for document_id in ["users/", "users|", ""] {
        let mut store = TestStore::with_cursors(&[]);
        let first_reply = store.apply(build_write_once("request", document_id));
        store.context.now = NOW + TimeDelta::hours(1);
        for _ in 0..2 {
            assert_eq!(store.apply(build_write_once("request", document_id)), first_reply);
        }
        assert_eq!(store.list_document_ids().len(), 1);

        store.context.now += TimeDelta::seconds(1);
        store.apply(Command::ContinueCleanup);
        store.apply(build_write_once("request", document_id));
        assert_eq!(store.list_document_ids().len(), 2);
    }
}

#[test]
fn invalid_or_reused_request_id_is_rejected() {
    let store = TestStore::with_cursors(&[]);
    store.apply(build_write_once("request", "a"));
    for request_id in ["request", "", &"x".repeat(129)] {
        let result = store.try_apply(build_write_once(request_id, "b"));
        assert!(matches!(result, Err(Error::Invalid(_))), "{result:?}");
    }
    assert_eq!(store.list_document_ids(), ["a"]);
}

#[test]
fn first_assigned_database_id_is_kept() {
    let store = TestStore::with_cursors(&[]);
    assert_eq!(store.take_snapshot().get_database_id(), Ok(None));
    for number in [1, 2] {
        store.apply(Command::AssignId(Uuid::from_u128(number)));
    }
    assert_eq!(store.take_snapshot().get_database_id(), Ok(Some(Uuid::from_u128(1))));
}
