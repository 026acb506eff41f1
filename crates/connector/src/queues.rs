//! Matches topics against the names and patterns in a task's `Queues`. Letter case is ignored.

use docflume_api::Queue;

/// Matches any sequence of characters, including the empty one.
const WILDCARD: char = '*';

/// Whether `queue_name` is a pattern. A pattern sets the options of the topics that it matches, but is not a topic.
pub fn is_topic_pattern(queue_name: &str) -> bool {
    queue_name.contains(WILDCARD)
}

/// Returns the queue whose name equals `name`, without expanding patterns.
pub fn find_named_queue<'a>(queues: &'a [Queue], name: &str) -> Option<&'a Queue> {
    queues.iter().find(|queue| queue.name.eq_ignore_ascii_case(name))
}

/// Returns the options of `topic`: the queue with that name, or else the first one whose pattern matches.
pub fn find_queue<'a>(queues: &'a [Queue], topic: &str) -> Option<&'a Queue> {
    find_named_queue(queues, topic).or_else(|| queues.iter().find(|queue| matches_pattern(&queue.name, topic)))
}

/// Returns false if `pattern` has no wildcard.
fn matches_pattern(pattern: &str, topic: &str) -> bool {
    let Some((prefix, rest)) = pattern.split_once(WILDCARD) else {
        return false;
    };
    let (infixes, suffix) = rest.rsplit_once(WILDCARD).unwrap_or(("", rest));
    let mut infixes = infixes.split(WILDCARD).filter(|infix| !infix.is_empty());
    strip_prefix(topic.as_bytes(), prefix)
        .and_then(|rest| infixes.try_fold(rest, skip_past_infix))
        .is_some_and(|rest| has_suffix(rest, suffix))
}

fn strip_prefix<'a>(text: &'a [u8], prefix: &str) -> Option<&'a [u8]> {
    let (head, rest) = text.split_at_checked(prefix.len())?;
    head.eq_ignore_ascii_case(prefix.as_bytes()).then_some(rest)
}

/// Returns the part of `text` after the first occurrence of `infix`.
fn skip_past_infix<'a>(text: &'a [u8], infix: &str) -> Option<&'a [u8]> {
    (0..text.len()).find_map(|index| strip_prefix(&text[index..], infix))
}

fn has_suffix(text: &[u8], suffix: &str) -> bool {
    let start_index = text.len().checked_sub(suffix.len());
    start_index.is_some_and(|index| text[index..].eq_ignore_ascii_case(suffix.as_bytes()))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn wildcard_matches_any_sequence_of_characters() {
        let cases = [
            ("*", "orders", true),
            ("orders.*", "Orders.EU", true),
            ("orders.*", "orders.", true),
            ("orders.*", "orders", false),
            ("*.eu", "orders.EU", true),
            ("*.eu", "orders.eu.old", false),
            ("a*a", "a", false),
            ("a**b*c", "aXbYbZc", true),
            ("a*b*c*d", "acbd", false),
            ("a*bc*c", "abc", false),
            ("orders", "orders.eu", false),
        ];
        for (pattern, topic, expected) in cases {
            assert_eq!(matches_pattern(pattern, topic), expected, "{pattern} on {topic}");
        }
    }

    #[test]
    fn exact_name_takes_precedence_over_patterns() {
        let queues = ["orders.*", "*", "Orders.Audit"].map(|name| Queue {
            name: name.into(),
            delete_processed_documents: true,
        });
        let find_name = |topic| find_queue(&queues, topic).map(|queue| queue.name.as_str());
        assert_eq!(find_name("orders.audit"), Some("Orders.Audit"));
        assert_eq!(find_name("orders.eu"), Some("orders.*"));
        assert_eq!(find_name("users"), Some("*"));
        assert!(find_named_queue(&queues, "orders.eu").is_none());
    }
}
