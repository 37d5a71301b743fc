//! Taking up a hold that another process has handed over.

use std::sync::Arc;

use serde_json::json;

use super::{Client, Error, Guard, Pending, clock, requests::Requests, task};
use crate::{
    api::{CLIENT_LABEL, Claim, TURN_ANNOTATION},
    rest::{Resource, same_version},
    rules::contender::{Contender, Failure, Naming, Ticket},
};

impl Client {
    /// Continues the hold of a text from [`Guard::hand_over`], in any of dlock's clients. The token stays the same.
    ///
    /// A text works once, so a request that is sent twice cannot make two holders. After an error it may be used up;
    /// the hold then ends with its TTL.
    ///
    /// # Errors
    ///
    /// [`Error::Lost`] if the hold has ended, or with the reason [`Error::TAKEN_OVER`] if the text was used before.
    /// [`Error::Invalid`] if it is no such text, or is of another namespace.
    pub async fn take_over(&self, text: impl AsRef<str>) -> Result<Guard, Error> {
        let ticket: Ticket = text.as_ref().parse()?;
        if ticket.namespace != self.namespace() {
            return Err(Error::invalid(format!(
                "the hold is of namespace {}, and this client of {}: use a client of the hold's namespace",
                ticket.namespace,
                self.namespace()
            )));
        }
        let (turn, subscription) =
            (format!("{:08x}", uuid::Uuid::new_v4().as_fields().0), self.subscribe(&ticket.claim));
        let claim = self.requests.repeat(|requests| self.take_turn(requests, &ticket, &turn)).await?;
        let (mut pending, caller) = Pending::new(self.clone(), &claim.spec, None);
        let contender = Contender::adopt(self.terms(claim.spec.clone(), Naming::Adopted), claim, None, clock::now());
        task::resume(self.clone(), &ticket.claim, contender, Some(subscription), caller);
        pending.granted().await
    }

    /// One attempt. The label brings the claim to this client's watch.
    async fn take_turn(&self, requests: Requests, ticket: &Ticket, turn: &str) -> Result<Arc<Claim>, Failure> {
        let gone = || Error::no_such_claim(&ticket.claim, &ticket.namespace);
        let claim = requests.claim(&ticket.claim).await?.ok_or_else(gone)?;
        if !ticket.needs_swap(&claim, turn)? {
            return Ok(Arc::new(claim));
        }
        let mut metadata = same_version(&claim.meta);
        metadata["labels"] = json!({CLIENT_LABEL: self.shared.feeds.id});
        metadata["annotations"] = json!({TURN_ANNOTATION: turn});
        let (object, swap) = (Resource::Claims.stored(&claim.meta), json!({"metadata": metadata}));
        let swapped = requests.rest.patch_by_uid(object, &claim.meta.uid, swap).await;
        Ok(swapped.map_err(|cause| requests.failure(Resource::Claims, &cause))?.ok_or_else(gone)?)
    }
}
