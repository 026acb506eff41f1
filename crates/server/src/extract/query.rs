//! Extracts the query string.

use std::convert::Infallible;
use std::str::FromStr;

use axum::extract::FromRequestParts;
use axum::http::request::Parts;

use crate::error::{Error, Result};

/// Parsed leniently, because RavenDB's clients send stray `?` and `&` characters, and names in either letter case.
pub struct Query {
    parameters: Vec<(String, String)>,
}

impl Query {
    /// Yields every value of the parameter `name`, including empty ones.
    pub fn get_all(&self, name: &str) -> impl Iterator<Item = &str> {
        self.parameters
            .iter()
            .filter(move |(key, _)| key.trim_start_matches('?').eq_ignore_ascii_case(name))
            .map(|(_, value)| value.as_str())
    }

    /// Returns the first value that is not empty.
    pub fn get(&self, name: &str) -> Option<&str> {
        self.get_all(name).find(|value| !value.is_empty())
    }

    pub fn get_required(&self, name: &str) -> Result<&str> {
        self.get(name).ok_or_else(|| build_missing_parameter_error(name))
    }

    /// Like [`get_required`](Self::get_required), but it accepts an empty value.
    pub fn get_required_or_empty(&self, name: &str) -> Result<&str> {
        self.get_all(name)
            .next()
            .ok_or_else(|| build_missing_parameter_error(name))
    }

    pub fn parse_number<T: FromStr>(&self, name: &str) -> Result<Option<T>> {
        let Some(value) = self.get(name) else {
            return Ok(None);
        };
        match value.parse() {
            Ok(number) => Ok(Some(number)),
            Err(_) => Err(build_invalid_value_error(name, value, "a whole number")),
        }
    }

    /// Returns `default` if the parameter is absent.
    pub fn parse_flag_or(&self, name: &str, default: bool) -> Result<bool> {
        match self.get(name) {
            Some(value) => parse_boolean(name, value),
            None => Ok(default),
        }
    }

    /// Returns false if the parameter is absent.
    pub fn parse_flag(&self, name: &str) -> Result<bool> {
        self.parse_flag_or(name, false)
    }

    pub fn parse_required_flag(&self, name: &str) -> Result<bool> {
        parse_boolean(name, self.get_required(name)?)
    }
}

impl<S: Sync> FromRequestParts<S> for Query {
    type Rejection = Infallible;

    async fn from_request_parts(parts: &mut Parts, _state: &S) -> Result<Self, Infallible> {
        let query_string = parts.uri.query().unwrap_or_default();
        let parameters = form_urlencoded::parse(query_string.as_bytes()).into_owned().collect();
        Ok(Self { parameters })
    }
}

fn parse_boolean(name: &str, value: &str) -> Result<bool> {
    value
        .to_lowercase()
        .parse()
        .map_err(|_| build_invalid_value_error(name, value, "true or false"))
}

fn build_missing_parameter_error(name: &str) -> Error {
    Error::new_invalid(format!("the query parameter '{name}' is required"))
}

fn build_invalid_value_error(name: &str, value: &str, expected: &str) -> Error {
    Error::new_invalid(format!(
        "the query parameter '{name}' is '{value}'; expected {expected}"
    ))
}
