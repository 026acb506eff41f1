//! A statement that parses must round-trip through its printed form.

use crate::parsers::kcql::{Field, Statement, parse_kcql};

pub fn check_kcql(input: &[u8]) {
    let Ok(text) = str::from_utf8(input) else { return };
    match parse_kcql(text) {
        Ok(statements) => {
            let printed = Vec::from_iter(statements.iter().map(print_statement)).join(";\n");
            assert_eq!(parse_kcql(&printed), Ok(statements), "{printed}");
        }
        Err(error) => assert!(error.to_string().starts_with("in 'Kcql'"), "{error}"),
    }
}

fn print_statement(statement: &Statement) -> String {
    let fields = Vec::from_iter(statement.fields.iter().map(print_field)).join(", ");
    let mut text = format!(
        "INSERT INTO `{}` SELECT {fields} FROM `{}`",
        statement.table, statement.topic
    );
    if !statement.ignored_paths.is_empty() {
        let paths = Vec::from_iter(statement.ignored_paths.iter().map(|path| print_path(path)));
        text += &format!(" IGNORE {}", paths.join(", "));
    }
    if let Some(seconds) = statement.ttl_seconds {
        text += &format!(" TTL={seconds}");
    }
    text
}

fn print_field(field: &Field) -> String {
    match &field.column {
        Some(column) => format!("{} AS `{column}`", print_path(&field.path)),
        None if field.path.is_empty() => "*".into(),
        None => format!("{}.*", print_path(&field.path)),
    }
}

fn print_path(path: &[String]) -> String {
    Vec::from_iter(path.iter().map(|name| format!("`{name}`"))).join(".")
}
