//! A program hands its hold over, and others read the claim and swap its turn as `src/client/take_over.rs` does.

use std::{collections::BTreeMap, sync::Arc};

use super::{Promise, World};
use crate::{api::Claim, rules::contender::Ticket};

#[derive(Clone, Debug, Default, PartialEq, Hash)]
pub struct HandOvers {
    /// The first that was given out. It is tried again after it has been used.
    ticket: Option<Ticket>,
    /// By each taker's turn, the version that it is about to swap.
    reads: BTreeMap<&'static str, Arc<Claim>>,
}

impl World {
    pub(super) fn hand_over(&mut self, name: &str) {
        let ticket = self.detach_program(name);
        self.hand_overs.ticket = self.hand_overs.ticket.take().or(ticket);
    }

    pub(super) fn read_to_take_over(&mut self, turn: &'static str) {
        let Some(ticket) = &self.hand_overs.ticket else { return };
        let claim = self.server.claim(&ticket.claim).filter(|claim| ticket.needs_swap(claim, turn) == Ok(true));
        self.hand_overs.reads.extend(claim.map(|claim| (turn, Arc::clone(claim))));
    }

    pub(super) fn swap_to_take_over(&mut self, turn: &'static str) {
        let Some(read) = self.hand_overs.reads.remove(turn).filter(|read| self.server.claim_is(&read.meta)) else {
            return;
        };
        let claim =
            self.server.change_claim(&read.meta.name, |claim| claim.turn = Some(turn.into())).expect("it exists");
        match self.programs.get(&claim.meta.name) {
            Some(_) => self.judge.breach(Promise::Exclusion, format!("{turn} takes over a hold that another has")),
            None => self.adopt_in_program(claim),
        }
    }
}
