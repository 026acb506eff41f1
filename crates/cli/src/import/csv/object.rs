//! Builds a JSON object from values and their paths.

use std::fmt;

use anyhow::{Result, bail};
use indexmap::IndexMap;

/// Names and values are JSON text.
#[derive(Default)]
pub struct ObjectBuilder<'a>(IndexMap<&'a str, Node<'a>>);

enum Node<'a> {
    Value(String),
    Object(ObjectBuilder<'a>),
}

impl<'a> ObjectBuilder<'a> {
    /// Sets the member `name` of the object at the path `parents`. If two values have the same path, the one that
    /// is not null is kept; if neither is null, the call fails.
    pub fn insert(&mut self, parents: &'a [String], name: &'a str, json: String) -> Result<()> {
        let first_name = parents.first().map_or(name, String::as_str);
        let is_vacant = match self.0.get(first_name) {
            None => true,
            Some(Node::Object(_)) => false,
            Some(Node::Value(_)) if json == "null" => return Ok(()),
            Some(Node::Value(existing)) => existing == "null",
        };
        if is_vacant && parents.is_empty() {
            self.0.insert(name, Node::Value(json));
            return Ok(());
        }
        if is_vacant {
            self.0.insert(first_name, Node::Object(Self::default()));
        }
        match (&mut self.0[first_name], parents) {
            (Node::Object(child), [_, remaining_parents @ ..]) => child.insert(remaining_parents, name, json),
            _ if json == "null" => Ok(()),
            _ => bail!("another column already sets {first_name}"),
        }
    }
}

impl fmt::Display for ObjectBuilder<'_> {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.write_str("{")?;
        for (index, (name, node)) in self.0.iter().enumerate() {
            let separator = if index == 0 { "" } else { "," };
            match node {
                Node::Value(json) => write!(formatter, "{separator}{name}:{json}")?,
                Node::Object(object) => write!(formatter, "{separator}{name}:{object}")?,
            }
        }
        formatter.write_str("}")
    }
}
