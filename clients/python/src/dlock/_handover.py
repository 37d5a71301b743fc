"""The text that passes a hold to another process: NAMESPACE_CLAIM_TOKEN_TURN."""

import re
import secrets

from ._api import TURN, Api
from ._errors import Invalid, LockLost
from ._rules.claim import GONE, Claim
from ._rules.durations import Time
from ._rules.names import is_namespace, is_object_name


def text_of(claim: Claim) -> str:
    return f"{claim.namespace}_{claim.name}_{claim.status['token']}_{_turn_of(claim)}"


class Ticket:
    """It works once, because using it changes the claim's turn."""

    def __init__(self, text: str, namespace: str) -> None:
        parts = re.fullmatch(
            "([^_]+)_([^_]+)_([0-9]{1,20})_([0-9a-f]{1,16})", text.strip() if isinstance(text, str) else ""
        )
        if not (parts and is_namespace(parts[1]) and is_object_name(parts[2])):
            raise Invalid("that is not the text of a hold: pass what hand_over gave")
        if parts[1] != namespace:
            raise Invalid(f"the hold is in the namespace {parts[1]}, and this client in {namespace}: use one of that")
        self._name, self._token, self._turn = parts[2], int(parts[3]), parts[4]
        self._new_turn = secrets.token_hex(4)

    async def read(self, api: Api, timeout: Time) -> Claim:
        claim = await api.read_claim(self._name, timeout)
        if claim is None or claim.status.get("token") != self._token:
            raise LockLost(f"cannot take over the hold: its claim {self._name} was released or deleted", GONE)
        return claim

    async def use(self, api: Api, claim: Claim, timeout: Time) -> Claim:
        """Gives the claim once it is this client's. Raises a conflict if it has changed since it was read."""
        if loss := claim.loss():
            raise loss
        # An earlier attempt has landed.
        if _turn_of(claim) == self._new_turn:
            return claim
        if _turn_of(claim) != self._turn:
            raise LockLost(f"the hold of {claim.lock} was taken over already: a text works once", "TakenOver")
        return await api.make_own(claim, self._new_turn, timeout)


def _turn_of(claim: Claim) -> str:
    return str(claim.metadata.get("annotations", {}).get(TURN, "0"))
