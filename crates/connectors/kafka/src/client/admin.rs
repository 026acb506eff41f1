//! Admin requests that rdkafka has no blocking wrapper for. None of them creates a topic.
#![allow(unsafe_code)]

use std::collections::HashMap;
use std::ffi::{CStr, CString, c_char};

use rdkafka::bindings::{self as native, rd_kafka_AclOperation_t as Operation, rd_kafka_admin_op_t as RequestType};
use rdkafka::error::{KafkaError, RDKafkaErrorCode as KafkaCode};

use super::producer::{Producer, REQUEST_TIMEOUT};
use crate::error::ClientError;

/// The operations on a topic or a group that the client is authorized for.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Permissions {
    pub can_read: bool,
    pub can_write: bool,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum TopicState {
    Missing,
    /// The client may not describe the topic, so Kafka does not reveal whether it exists.
    Denied,
    Exists {
        /// Changes when the topic is deleted and created again. `None` if the broker has no topic IDs.
        id: Option<u128>,
        /// `None` if the broker does not report them.
        permissions: Option<Permissions>,
    },
}

impl TopicState {
    pub fn is_readable(self) -> bool {
        matches!(self, Self::Exists { permissions, .. } if permissions.is_none_or(|permissions| permissions.can_read))
    }

    pub fn is_writable(self) -> bool {
        matches!(self, Self::Exists { permissions, .. } if permissions.is_none_or(|permissions| permissions.can_write))
    }
}

pub fn describe_topic(producer: &Producer, topic: &str) -> Result<TopicState, ClientError> {
    let (_, state) = describe_topics(producer, [topic])?[0];
    Ok(state)
}

/// Returns each of the distinct `topics` with its state, in the same order.
pub fn describe_topics<T: AsRef<str>>(
    producer: &Producer,
    topics: impl IntoIterator<Item = T>,
) -> Result<Vec<(T, TopicState)>, ClientError> {
    let topics: Vec<T> = topics.into_iter().collect();
    let names = topics
        .iter()
        .map(|topic| to_c_string(topic.as_ref()))
        .collect::<Result<Vec<_>, _>>()?;
    let mut name_pointers: Vec<_> = names.iter().map(|name| name.as_ptr()).collect();
    let request = Request::new(
        producer,
        RequestType::RD_KAFKA_ADMIN_OP_DESCRIBETOPICS,
        "DescribeTopics",
    );
    // SAFETY: `names` outlives the collection, which librdkafka copies. `reply` owns the descriptions.
    let states = unsafe {
        let collection = native::rd_kafka_TopicCollection_of_topic_names(name_pointers.as_mut_ptr(), names.len());
        native::rd_kafka_DescribeTopics(request.client, collection, request.options, request.queue);
        native::rd_kafka_TopicCollection_destroy(collection);
        let reply = request.wait_for_reply()?;
        let descriptions = read_array(reply.0, native::rd_kafka_DescribeTopics_result_topics).unwrap_or_default();
        descriptions
            .iter()
            .map(|description| read_topic_state(*description))
            .collect::<Result<Vec<_>, _>>()?
    };
    if states.len() != topics.len() {
        return Err(build_incomplete_reply_error("DescribeTopics"));
    }
    Ok(topics.into_iter().zip(states).collect())
}

/// Returns the topic's configuration by name, or `None` if the broker denies or does not support the request.
pub fn describe_topic_config(producer: &Producer, topic: &str) -> Result<Option<HashMap<String, String>>, ClientError> {
    let name = to_c_string(topic)?;
    let request = Request::new(
        producer,
        RequestType::RD_KAFKA_ADMIN_OP_DESCRIBECONFIGS,
        "DescribeConfigs",
    );
    // SAFETY: librdkafka copies `name` and `resource`. `reply` owns the returned resource and its entries.
    unsafe {
        let resource_type = native::rd_kafka_ResourceType_t::RD_KAFKA_RESOURCE_TOPIC;
        let resource = native::rd_kafka_ConfigResource_new(resource_type, name.as_ptr());
        native::rd_kafka_DescribeConfigs(
            request.client,
            [resource].as_mut_ptr(),
            1,
            request.options,
            request.queue,
        );
        native::rd_kafka_ConfigResource_destroy(resource);
        let reply = match request.wait_for_reply() {
            Err(ClientError::Kafka(KafkaCode::UnsupportedFeature, _)) => return Ok(None),
            reply => reply?,
        };
        let Some(&[resource]) = read_array(reply.0, native::rd_kafka_DescribeConfigs_result_resources) else {
            return Err(build_incomplete_reply_error("DescribeConfigs"));
        };
        if KafkaCode::from(native::rd_kafka_ConfigResource_error(resource)) != KafkaCode::NoError {
            return Ok(None);
        }
        let entries = read_array(resource, native::rd_kafka_ConfigResource_configs).unwrap_or_default();
        let config = entries.iter().filter_map(|&entry| {
            let name = read_string(native::rd_kafka_ConfigEntry_name(entry))?;
            Some((name, read_string(native::rd_kafka_ConfigEntry_value(entry))?))
        });
        Ok(Some(config.collect()))
    }
}

/// Returns whether the broker reports READ on `group`, which need not exist.
pub fn is_group_readable(producer: &Producer, group: &str) -> Result<bool, ClientError> {
    let name = to_c_string(group)?;
    let request_type = RequestType::RD_KAFKA_ADMIN_OP_DESCRIBECONSUMERGROUPS;
    let request = Request::new(producer, request_type, "DescribeConsumerGroups");
    // SAFETY: librdkafka copies `name`. `reply` owns the description.
    unsafe {
        let mut names = [name.as_ptr()];
        native::rd_kafka_DescribeConsumerGroups(request.client, names.as_mut_ptr(), 1, request.options, request.queue);
        let reply = request.wait_for_reply()?;
        let Some(&[description]) = read_array(reply.0, native::rd_kafka_DescribeConsumerGroups_result_groups) else {
            return Err(build_incomplete_reply_error("DescribeConsumerGroups"));
        };
        let operations = read_array(
            description,
            native::rd_kafka_ConsumerGroupDescription_authorized_operations,
        );
        Ok(operations.is_some_and(|operations| to_permissions(operations).can_read))
    }
}

/// The options of one request, and the queue for its reply.
struct Request<'a> {
    producer: &'a Producer,
    name: &'static str,
    client: *mut native::rd_kafka_t,
    options: *mut native::rd_kafka_AdminOptions_t,
    queue: *mut native::rd_kafka_queue_t,
}

impl<'a> Request<'a> {
    fn new(producer: &'a Producer, request_type: RequestType, name: &'static str) -> Self {
        let client = producer.as_native_ptr();
        // SAFETY: `producer` keeps `client` alive. A null error may be destroyed.
        unsafe {
            let options = native::rd_kafka_AdminOptions_new(client, request_type);
            // A request type without this option returns an error, and is unaffected.
            let error = native::rd_kafka_AdminOptions_set_include_authorized_operations(options, 1);
            native::rd_kafka_error_destroy(error);
            Self {
                producer,
                name,
                client,
                options,
                queue: native::rd_kafka_queue_new(client),
            }
        }
    }

    fn wait_for_reply(&self) -> Result<Reply, ClientError> {
        // SAFETY: `self` owns the queue.
        let event = unsafe { native::rd_kafka_queue_poll(self.queue, REQUEST_TIMEOUT.as_millis() as i32) };
        if event.is_null() {
            let description = format!("a {} request", self.name);
            return Err(self.producer.build_timeout_error(&description, REQUEST_TIMEOUT));
        }
        let reply = Reply(event);
        // SAFETY: `reply` owns the event.
        match KafkaCode::from(unsafe { native::rd_kafka_event_error(reply.0) }) {
            KafkaCode::NoError => Ok(reply),
            code => Err(ClientError::Kafka(
                code,
                format!("a {} request returned {code}", self.name),
            )),
        }
    }
}

impl Drop for Request<'_> {
    fn drop(&mut self) {
        // SAFETY: `self` owns both, and librdkafka has copied the options of a pending request.
        unsafe {
            native::rd_kafka_AdminOptions_destroy(self.options);
            native::rd_kafka_queue_destroy(self.queue);
        }
    }
}

/// The result event of a [`Request`].
struct Reply(*mut native::rd_kafka_event_t);

impl Drop for Reply {
    fn drop(&mut self) {
        // SAFETY: `self` owns the event.
        unsafe { native::rd_kafka_event_destroy(self.0) }
    }
}

/// # Safety
/// `description` is alive.
unsafe fn read_topic_state(description: *const native::rd_kafka_TopicDescription_t) -> Result<TopicState, ClientError> {
    // SAFETY: `description` owns the error, the ID and the operations.
    unsafe {
        let error = native::rd_kafka_TopicDescription_error(description);
        match KafkaCode::from(native::rd_kafka_error_code(error)) {
            KafkaCode::NoError => {}
            KafkaCode::UnknownTopicOrPartition => return Ok(TopicState::Missing),
            KafkaCode::TopicAuthorizationFailed => return Ok(TopicState::Denied),
            code => {
                return Err(ClientError::Kafka(
                    code,
                    format!("a DescribeTopics request returned {code}"),
                ));
            }
        }
        let id = native::rd_kafka_TopicDescription_topic_id(description);
        let high_bits = native::rd_kafka_Uuid_most_significant_bits(id) as u64;
        let low_bits = native::rd_kafka_Uuid_least_significant_bits(id) as u64;
        let id = u128::from(high_bits) << 64 | u128::from(low_bits);
        let operations = read_array(description, native::rd_kafka_TopicDescription_authorized_operations);
        Ok(TopicState::Exists {
            id: (id != 0).then_some(id),
            permissions: operations.map(to_permissions),
        })
    }
}

fn to_permissions(operations: &[Operation]) -> Permissions {
    Permissions {
        can_read: operations.contains(&Operation::RD_KAFKA_ACL_OPERATION_READ),
        can_write: operations.contains(&Operation::RD_KAFKA_ACL_OPERATION_WRITE),
    }
}

/// A pointer to the first element of an array, which the bindings declare as `*const` or `*mut`.
trait ArrayPointer {
    type Element;

    fn to_const(self) -> *const Self::Element;
}

impl<T> ArrayPointer for *const T {
    type Element = T;

    fn to_const(self) -> *const T {
        self
    }
}

impl<T> ArrayPointer for *mut T {
    type Element = T;

    fn to_const(self) -> *const T {
        self.cast_const()
    }
}

/// Calls one of librdkafka's getters that return an array and write its length. `None` if the array is null.
///
/// # Safety
/// `owner` is alive for as long as the result is used.
unsafe fn read_array<'a, O, P: ArrayPointer>(
    owner: *const O,
    getter: unsafe extern "C" fn(*const O, *mut usize) -> P,
) -> Option<&'a [P::Element]> {
    let mut length = 0;
    // SAFETY: `getter` returns null, or `length` elements that belong to `owner`.
    unsafe {
        let elements = getter(owner, &mut length).to_const();
        (!elements.is_null()).then(|| std::slice::from_raw_parts(elements, length))
    }
}

/// # Safety
/// `text` is null, or a live C string.
unsafe fn read_string(text: *const c_char) -> Option<String> {
    // SAFETY: guaranteed by the caller.
    (!text.is_null()).then(|| unsafe { CStr::from_ptr(text) }.to_string_lossy().into_owned())
}

fn to_c_string(text: &str) -> Result<CString, ClientError> {
    Ok(CString::new(text).map_err(KafkaError::Nul)?)
}

pub fn build_incomplete_reply_error(request_name: &str) -> ClientError {
    ClientError::Kafka(
        KafkaCode::BadMessage,
        format!("the reply to a {request_name} request is incomplete"),
    )
}
