//! Compares an upstream's artifacts with our copies, to pass on only what is new.

use super::seams;
use crate::json::canonical;
use crate::model::{Artifact, Chunk, Content, Digest, Part, Task};
use std::collections::{HashMap, HashSet};

/// The chunk that a streamed one comes to for us. Some upstreams resend a growing artifact whole,
/// which would soon fill the task.
pub fn from_stream(ours: &Task, mut chunk: Chunk) -> Option<Chunk> {
    if chunk.artifact.id.is_empty() {
        chunk.artifact.id = name_streamed(ours, &chunk);
    }
    let Some(copy) = ours.artifact(&chunk.artifact.id) else {
        return Some(chunk);
    };
    if chunk.append {
        return Some(chunk);
    }
    let Some(parts) = added(&copy.parts, &chunk.artifact.parts) else {
        return Some(chunk);
    };
    if parts.is_empty() && !chunk.last && !is_described_anew(copy, &chunk.artifact) {
        return None;
    }
    Some(Chunk {
        append: true,
        artifact: Artifact {
            parts,
            ..chunk.artifact
        },
        ..chunk
    })
}

/// A chunk with no id belongs to the last such artifact if it adds to that, and else starts one.
fn name_streamed(ours: &Task, chunk: &Chunk) -> String {
    let unnamed = count_unnamed(ours);
    let last = unnamed
        .checked_sub(1)
        .and_then(|place| ours.artifact(&name(place)));
    match last {
        Some(last) if chunk.append || added(&last.parts, &chunk.artifact.parts).is_some() => {
            last.id.clone()
        }
        _ => name(unnamed),
    }
}

/// Halving finds a place that is free and follows one that is taken. That is the first free one,
/// unless the upstream has such names of its own.
fn count_unnamed(ours: &Task) -> usize {
    let is_taken = |place| ours.artifact(&name(place)).is_some();
    let mut candidates = 0..ours.artifacts.len();
    while !candidates.is_empty() {
        let middle = candidates.start.midpoint(candidates.end);
        if is_taken(middle) {
            candidates.start = middle + 1;
        } else {
            candidates.end = middle;
        }
    }
    let mut place = candidates.start;
    while is_taken(place) {
        place += 1;
    }
    place
}

fn name(place: usize) -> String {
    format!("artifact-{}", place + 1)
}

/// What a snapshot's artifacts add to ours.
///
/// `is_streamed` is true if a stream has been followed to its end. Then ours is at least as
/// new as theirs, and a server that kept only some chunks must not take the others back.
pub fn from_snapshot(
    ours: &Task,
    mut theirs: Vec<Artifact>,
    last: bool,
    is_streamed: bool,
) -> Vec<Chunk> {
    name_all(ours, &mut theirs);
    let mut news = Vec::new();
    for mut artifact in theirs {
        mark_chunks(&mut artifact.parts);
        let difference = match ours.artifact(&artifact.id) {
            Some(copy) => compare(copy, &artifact, is_streamed),
            None => Difference::Replace,
        };
        match difference {
            Difference::Same => {}
            Difference::Append(parts) => news.push(Chunk {
                append: true,
                last,
                ..Chunk::whole(Artifact { parts, ..artifact })
            }),
            Difference::Replace => news.push(Chunk {
                last,
                ..Chunk::whole(artifact)
            }),
        }
    }
    news
}

/// What brings our copy of an artifact up to date.
enum Difference {
    Same,
    /// With no parts, if only its name or metadata is new.
    Append(Vec<Part>),
    Replace,
}

fn compare(ours: &Artifact, theirs: &Artifact, is_streamed: bool) -> Difference {
    let Some(parts) = added(&ours.parts, &theirs.parts) else {
        if is_streamed && holds(&ours.parts, &theirs.parts) {
            return Difference::Same;
        }
        return Difference::Replace;
    };
    if parts.is_empty() && !is_described_anew(ours, theirs) {
        return Difference::Same;
    }
    // Parts that were taken to stand alone have turned out to be chunks.
    if !parts.is_empty() && ours.wholes().count() > theirs.wholes().count() {
        return Difference::Replace;
    }
    Difference::Append(parts)
}

/// Some servers give no ids, and some draw new ones for each reply. Such an artifact takes the id of
/// the copy that has its content.
fn name_all(ours: &Task, theirs: &mut [Artifact]) {
    let named: HashSet<String> = theirs.iter().map(|artifact| artifact.id.clone()).collect();
    let unclaimed = ours
        .artifacts
        .iter()
        .filter(|copy| !named.contains(&copy.id));
    let mut by_content: HashMap<Digest, &str> = unclaimed
        .map(|copy| (content(copy), copy.id.as_str()))
        .collect();
    for (place, artifact) in theirs.iter_mut().enumerate() {
        if ours.artifact(&artifact.id).is_some() {
            continue;
        }
        if !by_content.is_empty()
            && let Some(id) = by_content.remove(&content(artifact))
        {
            id.clone_into(&mut artifact.id);
        } else if artifact.id.is_empty() {
            artifact.id = name(place);
        }
    }
}

fn content(artifact: &Artifact) -> Digest {
    Digest::of(
        "artifact",
        &[&artifact.parts.iter().flat_map(form).collect::<Vec<_>>()],
    )
}

/// A snapshot does not say which parts were chunks, so only those that read as chunks are joined.
fn mark_chunks(parts: &mut [Part]) {
    for run in parts.chunk_by_mut(|one, next| one.as_text().is_some() && next.as_text().is_some()) {
        // A stream's last chunk is often empty, as no part of its own would be.
        let has_empty = run.iter().any(|part| part.payload().is_empty());
        // A model's tokens start with their space. One at the end may be only that of a label.
        let has_tokens = run
            .iter()
            .skip(1)
            .any(|part| part.payload().starts_with(' '));
        let joins: Vec<bool> = run
            .array_windows()
            .map(|[one, next]| {
                has_empty
                    || seams::meet_at_a_space(one.payload(), next.payload())
                    || (has_tokens && !seams::stand_apart(one.payload(), next.payload()))
            })
            .collect();
        for (part, joins) in run.iter_mut().skip(1).zip(joins) {
            part.continues = joins;
        }
    }
}

/// Some servers write a map's keys in a new order each time.
fn form(part: &Part) -> Vec<u8> {
    match &part.content {
        Content::Data(json) => canonical(json.text().as_bytes()),
        Content::Text(text) | Content::Bytes(text) | Content::Url(text) => text.as_bytes().to_vec(),
    }
}

fn is_described_anew(ours: &Artifact, theirs: &Artifact) -> bool {
    let metadata = |artifact: &Artifact| {
        artifact
            .merged_metadata()
            .map(|json| canonical(json.text().as_bytes()))
    };
    let is_renamed = theirs.name.is_some() && theirs.name != ours.name;
    is_renamed || (theirs.metadata.is_some() && metadata(theirs) != metadata(ours))
}

/// What `theirs` has beyond `ours`, or `None` if it does not start with it.
fn added(ours: &[Part], theirs: &[Part]) -> Option<Vec<Part>> {
    if let Some((start, rest)) = theirs.split_at_checked(ours.len())
        && start.iter().map(form).eq(ours.iter().map(form))
    {
        return Some(rest.to_vec());
    }
    // Some servers join the chunks that they store.
    let whole = text(theirs)?;
    match whole.strip_prefix(&text(ours)?)? {
        "" => Some(Vec::new()),
        rest => Some(vec![Part::text(rest)]),
    }
}

/// Whether all of `theirs` is somewhere in `ours`.
fn holds(ours: &[Part], theirs: &[Part]) -> bool {
    match (text(ours), text(theirs)) {
        (Some(ours), Some(theirs)) => ours.starts_with(&theirs) || ours.ends_with(&theirs),
        _ => theirs.is_empty(),
    }
}

/// `None` unless all the parts are text.
fn text(parts: &[Part]) -> Option<String> {
    parts.iter().map(Part::as_text).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    fn artifact(id: &str, texts: &[&str]) -> Artifact {
        Artifact::new(id, texts.iter().map(|text| Part::text(*text)).collect())
    }

    /// The answer after these snapshots, and how many chunks were passed on for it.
    fn after(snapshots: &[(&str, &[&str])]) -> (Vec<String>, usize) {
        let mut ours = Task::default();
        let mut count = 0;
        for (id, texts) in snapshots {
            for chunk in from_snapshot(&ours, vec![artifact(id, texts)], false, false) {
                ours.add_chunk(chunk);
                count += 1;
            }
        }
        (
            ours.answer()
                .into_iter()
                .map(|part| part.payloads().concat())
                .collect(),
            count,
        )
    }

    #[test]
    fn a_snapshot_adds_only_what_is_new_whether_or_not_its_chunks_are_joined() {
        assert_eq!(
            after(&[("a", &["1 ", "2 "]), ("a", &["1 ", "2 ", "3 "])]),
            (vec!["1 2 3 ".into()], 2)
        );
        assert_eq!(
            after(&[("a", &["1 ", "2 "]), ("a", &["1 2 3 "]), ("a", &["1 2 3 "])]),
            (vec!["1 2 3 ".into()], 2)
        );
        assert_eq!(
            after(&[("a", &["1 ", "2 "]), ("a", &["one"])]),
            (vec!["one".into()], 2)
        );
    }

    #[test]
    fn an_artifact_with_no_id_takes_the_place_of_none_that_has_one() {
        let mut ours = Task::default();
        for (id, text) in [
            ("artifact-2", "a"),
            ("artifact-3", "b"),
            ("", "c"),
            ("", "d"),
        ] {
            ours.add_chunk(from_stream(&ours, Chunk::whole(artifact(id, &[text]))).unwrap());
        }
        assert_eq!(ours.artifacts.len(), 4);
    }

    #[test]
    fn parts_stay_apart_until_they_read_as_chunks() {
        assert_eq!(
            after(&[("a", &["Total: 12", "34 skipped"])]).0,
            ["Total: 12", "34 skipped"]
        );
        assert_eq!(
            after(&[
                ("a", &["The fer", "ry"]),
                ("a", &["The fer", "ry", " left"])
            ])
            .0,
            ["The ferry left"]
        );
    }

    #[test]
    fn an_artifact_that_gets_a_new_id_in_each_reply_is_passed_on_once() {
        assert_eq!(
            after(&[("a", &["same"]), ("b", &["same"])]),
            (vec!["same".into()], 1)
        );
    }
}
