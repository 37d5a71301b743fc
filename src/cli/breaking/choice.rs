//! Which holds `dlock break` ends. Whoever gets the lock next is not among them.

use std::collections::{BTreeSet, HashSet};

use crate::{
    api::{Entry, Lock},
    cli::{
        args::claim_in_namespace,
        exit::{Code, Failure},
    },
};

#[derive(Debug, clap::Args)]
pub struct Choice {
    /// Break only this claim's hold, and the claims that re-entered it. Write NAMESPACE/NAME if two have the name
    #[arg(long, value_parser = claim_in_namespace)]
    claim: Option<(Option<String>, String)>,
    /// Spare the holds that began after the one with this fencing token
    #[arg(long, value_name = "TOKEN")]
    up_to_token: Option<u64>,
}

impl Choice {
    /// By the UID that began each. `text` is the lock as it was typed.
    pub fn holds(&self, text: &str, lock: &Lock) -> Result<HashSet<String>, Failure> {
        let is_named = |entry: &&Entry| {
            let is = |(space, name): &(Option<String>, String)| {
                *name == entry.claim && space.as_ref().is_none_or(|space| *space == entry.namespace)
            };
            self.claim.as_ref().is_none_or(is)
        };
        let old_enough = lock.status.holders.iter().filter(|it| self.up_to_token.is_none_or(|last| it.token <= last));
        let mut chosen: Vec<&Entry> = old_enough.filter(is_named).collect();
        if let Some((space, name)) = &self.claim {
            // A name alone is how `status` shows a claim of the lock's own namespace. Its hints mean no other.
            if (space.is_none() && self.up_to_token.is_some())
                || chosen.iter().any(|entry| entry.namespace == lock.meta.namespace)
            {
                chosen.retain(|entry| entry.namespace == lock.meta.namespace);
            }
            let spaces = Vec::from_iter(chosen.iter().map(|entry| entry.namespace.as_str()).collect::<BTreeSet<_>>());
            let mistake = match spaces[..] {
                [] if self.up_to_token.is_none() => Some(format!(
                    "no claim {name} holds {text}: `dlock status` lists the holders, and `dlock release` removes a waiter"
                )),
                [] | [_] => None,
                _ => Some(format!(
                    "claims called {name} hold {text} from {}: write NAMESPACE/{name}",
                    spaces.join(" and ")
                )),
            };
            mistake.map_or(Ok(()), |mistake| Err(Failure::new(Code::Usage, mistake)))?;
        }
        Ok(chosen.into_iter().map(|entry| entry.hold().to_owned()).collect())
    }
}
