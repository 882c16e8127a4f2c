//! For a stream whose readers join all the text that they get, and so cannot take any back.

#[derive(Default)]
pub struct Told {
    text: String,
    /// How much of it the output has now. After a retry it starts again from zero.
    reached: usize,
}

/// The output no longer starts with what was sent of it.
pub struct Rewritten;

impl Told {
    /// All that has been sent.
    pub fn text(&self) -> &str {
        &self.text
    }

    pub fn start_over(&mut self) {
        self.reached = 0;
    }

    pub fn has_shrunk(&self) -> bool {
        self.reached < self.text.len()
    }

    /// Takes more of the output, and gives what of it has not been sent.
    pub fn advance(&mut self, mut text: String) -> Result<String, Rewritten> {
        let sent_ahead = self.text.get(self.reached..).ok_or(Rewritten)?;
        let new = match text.strip_prefix(sent_ahead) {
            Some(new) => new,
            None if sent_ahead.starts_with(&text) => "",
            None => return Err(Rewritten),
        };
        self.text.push_str(new);
        self.reached += text.len();
        text.drain(..text.len() - new.len());
        Ok(text)
    }
}
