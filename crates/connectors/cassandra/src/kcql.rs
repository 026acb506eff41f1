//! Parses KCQL: `INSERT INTO table SELECT field [AS column], ... FROM topic [IGNORE field, ...] [TTL=seconds]`.
//!
//! The fuzzer compiles this file on its own, so it must not import from the rest of the workspace.

use winnow::ascii::{Caseless, dec_uint, multispace0};
use winnow::combinator::{alt, cut_err, delimited, eof, not, opt, preceded, repeat, separated, terminated};
use winnow::error::{ContextError, ErrMode, ParseError, StrContext};
use winnow::token::{one_of, take_till, take_while};
use winnow::{ModalResult, Parser};

/// Cassandra's limit of twenty years.
const MAX_TTL_SECONDS: u32 = 630_720_000;
/// Other KCQL dialects select a part of the record with these prefixes.
const RECORD_PART_PREFIXES: [&str; 3] = ["_key", "_value", "_header"];

#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Statement {
    pub table: String,
    pub fields: Vec<Field>,
    pub topic: String,
    pub ignored_paths: Vec<Vec<String>>,
    pub ttl_seconds: Option<u32>,
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Field {
    pub path: Vec<String>,
    /// `None` for the wildcards `*` and `a.*`, which select each member of the object at `path`.
    pub column: Option<String>,
}

#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
pub enum KcqlError {
    /// `line` starts at 1.
    #[error("in 'Kcql', line {line}: expected {expected}, but found {actual}")]
    Syntax {
        line: u32,
        expected: &'static str,
        actual: String,
    },
    #[error("in 'Kcql': fields come from the value, so '_key.', '_value.' and '_header.' do not apply")]
    RecordPartPrefix,
    #[error("in 'Kcql': two statements write the topic '{topic}' to the table '{table}'")]
    DuplicateStatement { topic: String, table: String },
    #[error("in 'Kcql': the TTL is {ttl_seconds} seconds; expected at most {MAX_TTL_SECONDS}")]
    TtlTooLong { ttl_seconds: u32 },
}

/// Parses and validates one or more statements, which are separated by `;`.
pub fn parse_kcql(text: &str) -> Result<Vec<Statement>, KcqlError> {
    let statements = parse_statements
        .parse(text)
        .map_err(|error| build_syntax_error(text, &error))?;
    for (index, statement) in statements.iter().enumerate() {
        validate_statement(statement, &statements[..index])?;
    }
    Ok(statements)
}

fn build_syntax_error(text: &str, error: &ParseError<&str, ContextError>) -> KcqlError {
    let label = error.inner().context().find_map(|context| match context {
        StrContext::Label(label) => Some(*label),
        _ => None,
    });
    let (parsed_text, unparsed_text) = text.split_at(error.offset());
    let actual = match unparsed_text.split_whitespace().next() {
        Some(word) => format!("'{word}'"),
        None => "the end".into(),
    };
    KcqlError::Syntax {
        line: parsed_text.split('\n').count() as u32,
        expected: label.unwrap_or("more input"),
        actual,
    }
}

fn validate_statement(statement: &Statement, previous_statements: &[Statement]) -> Result<(), KcqlError> {
    let Statement { table, topic, .. } = statement;
    let has_record_part_prefix =
        |field: &Field| field.path.len() > 1 && RECORD_PART_PREFIXES.contains(&field.path[0].as_str());
    if statement.fields.iter().any(has_record_part_prefix) {
        return Err(KcqlError::RecordPartPrefix);
    }
    let is_duplicate = |previous: &Statement| previous.topic == *topic && previous.table.eq_ignore_ascii_case(table);
    if previous_statements.iter().any(is_duplicate) {
        return Err(KcqlError::DuplicateStatement {
            topic: topic.clone(),
            table: table.clone(),
        });
    }
    match statement.ttl_seconds {
        Some(ttl_seconds) if ttl_seconds > MAX_TTL_SECONDS => Err(KcqlError::TtlTooLong { ttl_seconds }),
        _ => Ok(()),
    }
}

type ParserError = ErrMode<ContextError>;

fn parse_statements(input: &mut &str) -> ModalResult<Vec<Statement>> {
    let semicolons = repeat::<_, _, (), _, _>(1.., match_token(';'));
    let terminator = alt((semicolons, match_token(eof).void()));
    let terminator = require_token("';' or the end (IGNORE comes before TTL)", terminator);
    let statement = preceded(not(match_token(eof)), terminated(parse_statement, terminator));
    terminated(require_token("INSERT INTO", repeat(1.., statement)), multispace0).parse_next(input)
}

fn parse_statement(input: &mut &str) -> ModalResult<Statement> {
    require_token("INSERT INTO", (match_keyword("INSERT"), match_keyword("INTO"))).parse_next(input)?;
    let table = require_token("a table", match_name("")).parse_next(input)?;

    require_token("SELECT (set the keyspace in 'Keyspace')", match_keyword("SELECT")).parse_next(input)?;
    let fields = separated(1.., require_token("a field or *", parse_field), match_token(',')).parse_next(input)?;

    require_token("',', AS or FROM", match_keyword("FROM")).parse_next(input)?;
    let topic = require_token("a topic", match_name("-.")).parse_next(input)?;

    let paths = separated(1.., require_token("a field", parse_path), match_token(','));
    let ignored_paths = opt(preceded(match_keyword("IGNORE"), paths)).parse_next(input)?;

    let ttl_prefix = (match_keyword("TTL"), opt(match_token('=')));
    let ttl_seconds = opt(preceded(ttl_prefix, require_token("seconds", dec_uint))).parse_next(input)?;
    Ok(Statement {
        table,
        fields,
        topic,
        ignored_paths: ignored_paths.unwrap_or_default(),
        ttl_seconds,
    })
}

fn parse_field(input: &mut &str) -> ModalResult<Field> {
    if opt(match_token('*')).parse_next(input)?.is_some() {
        return Ok(Field {
            path: Vec::new(),
            column: None,
        });
    }
    let path = preceded(not(match_keyword("FROM")), parse_path).parse_next(input)?;
    if opt(".*").parse_next(input)?.is_some() {
        return Ok(Field { path, column: None });
    }
    let alias = opt(preceded(match_keyword("AS"), require_token("a column", match_name("")))).parse_next(input)?;
    let column = alias.or_else(|| path.last().cloned());
    Ok(Field { path, column })
}

fn parse_path(input: &mut &str) -> ModalResult<Vec<String>> {
    separated(1.., match_name("-@"), '.').parse_next(input)
}

/// Matches any text in backquotes, or a sequence of word characters and `extra_characters`.
fn match_name<'a>(extra_characters: &'static str) -> impl Parser<&'a str, String, ParserError> {
    let quoted_name = delimited('`', take_till(1.., '`'), '`');
    let unquoted_name = take_while(1.., move |character: char| {
        is_word_character(character) || extra_characters.contains(character)
    });
    match_token(alt((quoted_name, unquoted_name))).map(String::from)
}

fn match_keyword<'a>(keyword: &'static str) -> impl Parser<&'a str, (), ParserError> {
    match_token((Caseless(keyword), not(one_of(is_word_character)))).void()
}

/// Skips white space before `parser`.
fn match_token<'a, T>(parser: impl Parser<&'a str, T, ParserError>) -> impl Parser<&'a str, T, ParserError> {
    preceded(multispace0, parser)
}

/// Like [`match_token`], but a mismatch ends the parse, with `label` as the expected text.
fn require_token<'a, T>(
    label: &'static str,
    parser: impl Parser<&'a str, T, ParserError>,
) -> impl Parser<&'a str, T, ParserError> {
    match_token(cut_err(parser).context(StrContext::Label(label)))
}

fn is_word_character(character: char) -> bool {
    character.is_alphanumeric() || character == '_'
}
