//! A text with the state that it has led to, and the earlier states that it can be cut back to.

#[derive(Clone, Debug)]
pub(crate) struct Trail<State> {
    pub(crate) text: Vec<u8>,
    pub(crate) state: State,
    /// The length of the text and the state before each push.
    earlier: Vec<(usize, State)>,
}

impl<State> Trail<State> {
    pub(crate) fn new(state: State) -> Self {
        Self { text: Vec::new(), state, earlier: Vec::new() }
    }

    /// Takes `bytes` if `read` finds the state after them.
    pub(crate) fn push(&mut self, bytes: &[u8], read: impl FnOnce(&State) -> Option<State>) -> bool {
        let Some(next) = read(&self.state) else { return false };
        self.earlier.push((self.text.len(), std::mem::replace(&mut self.state, next)));
        self.text.extend_from_slice(bytes);
        true
    }

    /// Goes back to when the text was `len` bytes long.
    pub(crate) fn reset(&mut self, len: usize) {
        while let Some((_, state)) = self.earlier.pop_if(|(before, _)| *before >= len) {
            self.state = state;
        }
        self.text.truncate(len);
    }
}
