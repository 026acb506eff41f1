//! The reason of a dead letter that is retried automatically once its topic can be written to.

use docflume_api::ErrorCode;

// A dead letter stores only its reason, so these strings are part of the file format and must not change.
const REASON_PREFIX: &str = "waiting for a topic: the topic '";
const MISSING_SUFFIX: &str = " does not exist. Create it, and the task retries this document by itself";
const DENIED_SUFFIX: &str =
    " has no WRITE grant, and may not exist. Create and grant it, and the task retries this document by itself";

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct UnavailableTopic<'a> {
    pub topic: &'a str,
    pub cause: UnavailableCause,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum UnavailableCause {
    Missing,
    Denied,
}

impl<'a> UnavailableTopic<'a> {
    /// Encodes it as the reason of a [`Rejection`](crate::Rejection).
    pub fn to_stored_reason(self) -> String {
        let suffix = match self.cause {
            UnavailableCause::Missing => MISSING_SUFFIX,
            UnavailableCause::Denied => DENIED_SUFFIX,
        };
        format!("{REASON_PREFIX}{}'{suffix}", self.topic)
    }

    /// Returns `None` for any `reason` that is not from [`UnavailableTopic::to_stored_reason`].
    pub fn from_stored_reason(reason: &'a str) -> Option<Self> {
        // A topic name cannot contain a quotation mark.
        let (topic, suffix) = reason.strip_prefix(REASON_PREFIX)?.split_once('\'')?;
        let cause = match suffix {
            MISSING_SUFFIX => UnavailableCause::Missing,
            DENIED_SUFFIX => UnavailableCause::Denied,
            _ => return None,
        };
        Some(Self { topic, cause })
    }

    pub fn get_error_code(self) -> ErrorCode {
        match self.cause {
            UnavailableCause::Missing => ErrorCode::KafkaTopicMissing,
            UnavailableCause::Denied => ErrorCode::KafkaAuthorization,
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn stored_reasons_round_trip() {
        let cases = [
            (UnavailableCause::Missing, "does not exist. Create it"),
            (
                UnavailableCause::Denied,
                "has no WRITE grant, and may not exist. Create and grant it",
            ),
        ];
        for (cause, text) in cases {
            let reason =
                format!("waiting for a topic: the topic 'a' {text}, and the task retries this document by itself");
            let expected = UnavailableTopic { topic: "a", cause };
            assert_eq!(UnavailableTopic::from_stored_reason(&reason), Some(expected));
            assert_eq!(expected.to_stored_reason(), reason);
        }
        assert_eq!(
            UnavailableTopic::from_stored_reason("the topic 'a' does not exist"),
            None
        );
    }
}
