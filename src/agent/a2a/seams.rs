//! Whether two pieces of text are chunks of one text, or two texts.
//!
//! A2A says neither for two Messages, nor for the parts of a stored artifact, and upstreams send
//! both. So it is judged by how they read. A wrong guess moves a border between parts, and loses
//! no word.

const SENTENCE_ENDS: [char; 7] = ['.', '!', '?', '…', '。', '！', '？'];

/// Texts that stand alone neither start nor end with a space. Chunks of a model's output mostly do.
pub fn meet_at_a_space(one: &str, next: &str) -> bool {
    one.ends_with(' ') || next.starts_with(' ')
}

/// Whether joining them would run two texts together, as with `Total: 12` and `34 skipped`.
pub fn stand_apart(one: &str, next: &str) -> bool {
    if !is_clean_cut(one) {
        return false;
    }
    let starts_anew = next.starts_with(|first: char| first.is_uppercase() || first.is_numeric());
    starts_anew && (reads_whole(one) || reads_whole(next))
}

/// Several words, or one that is a sentence. No single token of a model reads so.
pub fn reads_whole(text: &str) -> bool {
    let is_sentence = text.starts_with(char::is_alphabetic) && text.ends_with(SENTENCE_ENDS);
    is_clean_cut(text) && (is_sentence || text.contains(char::is_whitespace))
}

/// Neither end shows that it was cut out of a longer text.
fn is_clean_cut(text: &str) -> bool {
    text.starts_with(char::is_alphanumeric) && !text.ends_with(char::is_whitespace)
}
