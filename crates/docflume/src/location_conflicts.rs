//! Checks the files that a task reads or writes against those of the database's other tasks.

use std::path::Path;

use chrono::Utc;
use docflume_api::{Diagnostic, Task};
use docflume_connector::{FileAccess, SampleOutput};

use crate::definitions::Definitions;
use crate::error::{Error, Result};
use crate::location::{Location, normalize_address};
use crate::planner::Planner;

struct FileReader<'a> {
    task: &'a Task,
    location: Location,
    matches_path: Box<dyn Fn(&Path) -> bool>,
}

struct FileWriter<'a> {
    task: &'a Task,
    location: Location,
    sample_outputs: Vec<SampleOutput>,
}

/// The task `reader` reads the files that the task `writer` creates from `topic`.
struct Link<'a> {
    writer: &'a Task,
    topic: &'a String,
    reader: &'a Task,
    /// The topics that `reader` publishes to. `None` if its script computes them.
    published_topics: Option<Vec<String>>,
}

/// `task` takes the place of any task in `definitions` that has its name.
pub fn check_location_conflicts(definitions: &Definitions, planner: Planner<'_>, task: &Task) -> Result<()> {
    // A line that is published gets the current time, which selects the directory of its object.
    let now = Utc::now();
    let describe_access = |task: &Task| {
        let connector = planner.registry.get_connector(task.get_type()).ok()?;
        connector.describe_file_access(task, now)
    };
    if describe_access(task).is_none() {
        return Ok(());
    }
    let stored_tasks = definitions.tasks.iter().map(|stored| &stored.definition);
    let other_tasks = stored_tasks.filter(|other| other.get_name() != task.get_name());
    let mut readers = Vec::new();
    let mut writers = Vec::new();
    for task in other_tasks.chain([task]) {
        match describe_access(task) {
            Some(FileAccess::Read {
                directory,
                matches_path,
            }) => {
                let location = resolve_location(definitions, task, &directory)?;
                readers.push(FileReader {
                    task,
                    location,
                    matches_path,
                });
            }
            Some(FileAccess::Write {
                directory,
                sample_outputs,
            }) => {
                let location = resolve_location(definitions, task, &directory)?;
                writers.push(FileWriter {
                    task,
                    location,
                    sample_outputs,
                });
            }
            None => {}
        }
    }
    check_output_conflict(task.get_name(), &writers)?;
    check_no_loop(definitions, task.get_name(), &find_links(planner, &readers, &writers)?)
}

fn resolve_location(definitions: &Definitions, task: &Task, directory: &str) -> Result<Location> {
    let bucket_settings = match task.get_service_connection() {
        Some((connection_type, name)) => Some(&definitions.resolve_connection(connection_type, name)?.service),
        None => None,
    };
    Ok(Location::new(bucket_settings, directory))
}

/// Two tasks that write one topic to one directory in the same layout would compete for the same keys.
fn check_output_conflict(task_name: &str, writers: &[FileWriter]) -> Result<()> {
    let Some(writer) = writers.iter().find(|writer| writer.task.get_name() == task_name) else {
        return Ok(());
    };
    for other in writers.iter().filter(|other| other.task.get_name() != task_name) {
        if other.location == writer.location
            && let Some(sample) = writer
                .sample_outputs
                .iter()
                .find(|sample| other.sample_outputs.contains(sample))
        {
            let other_name = other.task.get_name();
            let topic = &sample.topic;
            return Err(build_conflict_error(format!(
                "the task '{other_name}' already writes the topic '{topic}' to that 'Folder'"
            )));
        }
    }
    Ok(())
}

fn find_links<'a>(planner: Planner<'_>, readers: &'a [FileReader], writers: &'a [FileWriter]) -> Result<Vec<Link<'a>>> {
    let mut links = Vec::new();
    for reader in readers {
        for writer in writers {
            for SampleOutput { topic, relative_path } in &writer.sample_outputs {
                if let Some(path) = writer.location.find_path_in(relative_path, &reader.location)
                    && (reader.matches_path)(&path)
                {
                    let published_topics = list_published_topics(planner, reader.task)?;
                    links.push(Link {
                        writer: writer.task,
                        topic,
                        reader: reader.task,
                        published_topics,
                    });
                }
            }
        }
    }
    Ok(links)
}

/// Returns `None` if a script of `task` computes its topics.
fn list_published_topics(planner: Planner<'_>, task: &Task) -> Result<Option<Vec<String>>> {
    let mut topics = Vec::new();
    for config in planner.plan_scripts(task) {
        let context = config.resolve_context(config.compile_script()?.as_ref());
        if context.computes_topics {
            return Ok(None);
        }
        topics.extend(context.topics);
    }
    Ok(Some(topics))
}

/// Searches for a cycle through each of the `links` that the task `task_name` is part of.
fn check_no_loop(definitions: &Definitions, task_name: &str, links: &[Link]) -> Result<()> {
    for (start_index, start) in links.iter().enumerate() {
        if start.writer.get_name() != task_name && start.reader.get_name() != task_name {
            continue;
        }
        let mut is_reached = vec![false; links.len()];
        let mut unvisited = vec![start];
        while let Some(link) = unvisited.pop() {
            for (index, next) in links.iter().enumerate() {
                if !is_reached[index] && is_feeding(definitions, link, next) {
                    is_reached[index] = true;
                    unvisited.push(next);
                }
            }
        }
        if is_reached[start_index] {
            return Err(build_conflict_error(describe_loop(start)));
        }
    }
    Ok(())
}

/// Whether the reader of `link` publishes to the topic of `next`, on the cluster that the writer of `next` reads.
fn is_feeding(definitions: &Definitions, link: &Link, next: &Link) -> bool {
    let writer_servers = list_bootstrap_servers(definitions, next.writer);
    link.published_topics
        .as_ref()
        .is_none_or(|topics| topics.contains(next.topic))
        && list_bootstrap_servers(definitions, link.reader)
            .iter()
            .any(|server| writer_servers.contains(server))
}

fn list_bootstrap_servers(definitions: &Definitions, task: &Task) -> Vec<String> {
    let Some(connection) = definitions.find_connection(task.get_connection_string_name()) else {
        return Vec::new();
    };
    let servers = connection.kafka.bootstrap_servers.split(',').map(normalize_address);
    servers.filter(|server| !server.is_empty()).collect()
}

fn describe_loop(
    Link {
        writer,
        topic,
        reader,
        published_topics,
    }: &Link,
) -> String {
    let computed_note = if published_topics.is_none() {
        ", since its script computes topic names"
    } else {
        ""
    };
    format!(
        "the tasks '{writer}' and '{reader}' form a loop: '{reader}' reads the objects that '{writer}' writes from the \
         topic '{topic}', and its lines can reach that topic again{computed_note}. Change a 'Folder', a topic or the \
         'Pattern'",
        writer = writer.get_name(),
        reader = reader.get_name(),
    )
}

fn build_conflict_error(message: String) -> Error {
    Diagnostic::new_invalid(message).with_setting("Folder").into()
}
