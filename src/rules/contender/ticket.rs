//! The text by which a hold passes to another process. It works once.
//!
//! The claim has a *turn*, which each take-over replaces by a swap. A ticket names the turn that its giver had.

use std::{fmt, str::FromStr};

use super::error::Error;
use crate::api::{Claim, names};

/// The turn of a claim that nobody has taken over.
const FIRST_TURN: &str = "0";

/// One hold, as one process had it.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Ticket {
    /// The claim's namespace.
    pub namespace: String,
    /// The claim's name.
    pub claim: String,
    token: u64,
    turn: String,
}

impl Ticket {
    /// For the claim as its holder was given it.
    pub fn of(claim: &Claim) -> Self {
        Self {
            namespace: claim.meta.namespace.clone(),
            claim: claim.meta.name.clone(),
            token: claim.status.token.unwrap_or_default(),
            turn: claim.turn.as_deref().unwrap_or(FIRST_TURN).to_owned(),
        }
    }

    /// Whether the taker, which drew `own_turn`, has yet to swap that in. If not, the claim is its own.
    pub fn needs_swap(&self, claim: &Claim, own_turn: &str) -> Result<bool, Error> {
        let stored = Self::of(claim);
        if claim.status.token != Some(self.token) {
            return Err(Error::no_such_claim(&self.claim, &self.namespace));
        }
        match Error::loss_of(claim) {
            Some(loss) => Err(loss),
            None if stored.turn == own_turn => Ok(false),
            None if stored.turn == self.turn => Ok(true),
            None => {
                Err(Error::lost(claim, Error::TAKEN_OVER, "its hold was taken over already, and a text works once"))
            }
        }
    }
}

impl fmt::Display for Ticket {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}_{}_{}_{}", self.namespace, self.claim, self.token, self.turn)
    }
}

impl FromStr for Ticket {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self, Error> {
        let is_of = |text: &str, digits: &str| text.chars().all(|it| digits.contains(it));
        match text.trim().split('_').collect::<Vec<_>>()[..] {
            [namespace, claim, token, turn]
                if names::is_namespace_name(namespace)
                    && names::is_object_name(claim)
                    && is_of(token, "0123456789")
                    && let Ok(token) = token.parse()
                    && is_of(turn, "0123456789abcdef")
                    && (1..=16).contains(&turn.len()) =>
            {
                Ok(Self { namespace: namespace.to_owned(), claim: claim.to_owned(), token, turn: turn.to_owned() })
            }
            _ => Err(Error::invalid("this is not the text of a hold: pass on the whole text that the hand-over gave")),
        }
    }
}
