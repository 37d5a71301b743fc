//! What live reads have shown of the token offset.

use crate::rules::Answer;

/// Each read is for the UID of a lock or of a claim, and is sent after that was seen.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub struct KnownOffset {
    highest_read: u64,
    asked_for: Option<String>,
    read_for: Option<String>,
    failure: Option<String>,
}

impl KnownOffset {
    pub fn note_request(&mut self, uid: &str) {
        self.asked_for = Some(uid.to_owned());
    }

    /// Gives the UID that it was for.
    pub fn take_answer(&mut self, answer: Answer) -> Option<String> {
        let uid = self.asked_for.take();
        match answer {
            Answer::Offset(offset) => {
                (self.highest_read, self.read_for, self.failure) = (self.highest_read.max(offset), uid.clone(), None)
            }
            Answer::Failed(error) => self.failure = Some(error),
            _ => {}
        }
        uid
    }

    pub fn is_read_for(&self, uid: &str) -> bool {
        self.read_for.as_deref() == Some(uid)
    }

    pub fn highest_read(&self) -> u64 {
        self.highest_read
    }

    pub fn failure(&self) -> Option<&str> {
        self.failure.as_deref()
    }
}
