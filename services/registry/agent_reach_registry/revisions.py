"""How a capability's revisions and rollout change. Each function edits its own copy."""

import hashlib
import json
from collections.abc import Mapping, Sequence
from typing import Final

from agent_reach.codes import Code
from agent_reach.descriptors import find_revision, is_read, primary, revision_of
from agent_reach.errors import ReachError
from agent_reach.manifests.printer import plain_fields
from agent_reach.v1.capability_pb2 import Capability
from agent_reach.v1.catalog_pb2 import Registration, Revision, Share

_KEPT_REVISIONS: Final = 10
# What an agent's own descriptor may change in an applied one. Every other field is a rule.
_DESCRIPTIVE_FIELDS: Final = ("version", "display_name", "description", "tags", "examples")


def revision_id(capability: Capability) -> str:
    """The same for descriptors that mean the same, whatever their key order or spacing."""
    fields = plain_fields(capability) | {"read_only": is_read(capability)}
    canonical = json.dumps(fields, sort_keys=True, default=float)
    return hashlib.sha256(canonical.encode()).hexdigest()[:12]


def apply(registration: Registration, revision: Revision, percent: int) -> None:
    """A person's descriptor takes `percent` of the calls, unless it is in the rollout already."""
    is_serving = any(share.revision == revision.id for share in registration.rollout)
    known = revision_of(registration, revision.id)
    if known and is_serving:
        known.applied = registration.held = True
        return
    shares = {revision.id: 100}
    if registration.rollout and percent < 100:
        shares = {primary(registration).id: 100 - percent, revision.id: percent}
    if known:
        registration.revisions.remove(known)
    registration.revisions.append(revision)
    _choose(registration, shares)


def offer(registration: Registration, revision: Revision) -> str:
    """Take in an agent's own descriptor, and return the id of the revision that it serves."""
    if applied := [each for each in registration.revisions if each.applied]:
        version = revision.capability.version
        if same := [each for each in applied if version in ("", each.capability.version)]:
            return same[-1].id
        current = primary(registration)
        _keep_rules(revision, (current if current.applied else applied[-1]).capability)
    if revision_of(registration, revision.id):
        return revision.id
    registration.revisions.append(revision)
    if registration.held:
        registration.standby.append(revision.id)
    else:
        registration.standby.extend(share.revision for share in registration.rollout)
        _serve(registration, {revision.id: 100})
    _prune(registration)
    return revision.id


def set_rollout(registration: Registration, shares: Sequence[Share]) -> None:
    chosen = {}
    for share in shares:
        revision = find_revision(registration, share.revision)
        if revision is None:
            known = ", ".join(each.capability.version or each.id for each in registration.revisions)
            message = f"{registration.name} has no version {share.revision!r}. It has {known}."
            raise ReachError(Code.NOT_FOUND, message)
        if revision.id in chosen:
            raise ReachError(Code.BAD_REQUEST, f"{share.revision!r} is given twice.")
        chosen[revision.id] = share.percent
    if (total := sum(chosen.values())) != 100:
        raise ReachError(Code.BAD_REQUEST, f"The shares add up to {total}, not to 100.")
    _choose(registration, chosen)


def roll_back(registration: Registration) -> None:
    """From a split, the oldest revision gets every call; else the one that served before."""
    if len(registration.rollout) > 1:
        target = registration.rollout[0].revision
    elif registration.earlier:
        target = registration.earlier[-1]
    else:
        raise ReachError(Code.CONFLICT, f"{registration.name} has no earlier revision.")
    # What is withdrawn is never returned to.
    withdrawn = {share.revision for share in registration.rollout}
    registration.earlier[:] = [each for each in registration.earlier if each not in withdrawn]
    del registration.rollout[:]
    _choose(registration, {target: 100})


def _choose(registration: Registration, shares: Mapping[str, int]) -> None:
    registration.held = True
    del registration.standby[:]
    _serve(registration, shares)
    _prune(registration)


def _serve(registration: Registration, shares: Mapping[str, int]) -> None:
    history = [*registration.earlier, *_proven(registration)]
    registration.earlier[:] = [each for each in history if not shares.get(each)]
    del registration.rollout[:]
    for revision in registration.revisions:
        if revision.id in shares:
            registration.rollout.add(revision=revision.id, percent=shares[revision.id])


def _proven(registration: Registration) -> list[str]:
    """The serving revisions that a rollback may return to: none newer than the primary."""
    serving = [share.revision for share in registration.rollout if share.percent]
    return serving[: serving.index(primary(registration).id) + 1] if serving else []


def _keep_rules(revision: Revision, applied: Capability) -> None:
    own, merged = revision.capability, Capability()
    merged.CopyFrom(applied)
    described = {field.name: value for field, value in own.ListFields()}
    for name in _DESCRIPTIVE_FIELDS & described.keys():
        merged.ClearField(name)  # type: ignore[arg-type]
        merged.MergeFrom(Capability(**{name: described[name]}))
    merged.output_schema_json = applied.output_schema_json or own.output_schema_json
    merged.read_only = is_read(applied) and is_read(own)
    merged.idempotent = applied.idempotent and own.idempotent
    revision.capability.CopyFrom(merged)
    revision.id = revision_id(merged)


def _prune(registration: Registration) -> None:
    """Drop the oldest, but not those that serve, a rollback's target, or the applied rules."""
    needed = {*(share.revision for share in registration.rollout), *registration.earlier[-1:]}
    needed.update([each.id for each in registration.revisions if each.applied][-1:])
    spare = [each.id for each in registration.revisions[:-1] if each.id not in needed]
    for dropped in spare[: max(len(registration.revisions) - _KEPT_REVISIONS, 0)]:
        index = [each.id for each in registration.revisions].index(dropped)
        del registration.revisions[index]
        for ids in (registration.earlier, registration.standby):
            ids[:] = [each for each in ids if each != dropped]
