"""Writes the children of a queue or a pool: the objects that the operator makes for it."""

import logging
import secrets
import time
from collections.abc import Callable
from http import HTTPStatus

from delayqueue.spec.quantity import amount
from delayqueue.spec.reasons import Reason
from delayqueue.spec.roles import Role
from delayqueue_operator import resources
from delayqueue_operator.kube.cache import ObjectCache
from delayqueue_operator.kube.client import ApiError
from delayqueue_operator.kube.objects import (
    CHILD_KINDS,
    CLAIM,
    CONFIG_MAP,
    DEPLOYMENT,
    SECRET,
    Kind,
    Object,
    annotation,
    controller,
    dig,
)
from delayqueue_operator.reconcile import drift
from delayqueue_operator.resources.claim import redis_claim, requested, wanted_size
from delayqueue_operator.resources.common import Installation, Owner, Pool, Queue, header, identity
from delayqueue_operator.resources.configmap import FILE, as_last_written, suspended
from delayqueue_operator.resources.deployment import (
    BESIDE_POOL_ANNOTATION,
    is_beside_pool,
    knows_roles,
)
from delayqueue_operator.resources.secret import password_secret, token_secret

log = logging.getLogger(__name__)

_GROWTH_RETRY = 60.0  # seconds


class Blocked(Exception):
    """The children cannot be made to match the spec. `reason` is for the status."""

    def __init__(self, reason: Reason, message: str) -> None:
        super().__init__(message)
        self.reason = reason


class Children:
    """Creates one owner's children, and repairs those that differ from its spec.

    It writes only what has changed, and never to an object that belongs to someone else.
    """

    def __init__(self, cache: ObjectCache, installation: Installation) -> None:
        self._cache = cache
        self._kube = cache.kube
        self._installation = installation
        self.sidecars_need_token = False  # Set here, and cleared once they are refreshed.
        self.growth_error = ""  # Why the claim was not made larger.
        self._has_roles = False  # Each role is known to have been given its Secret.
        self._growth_tried = ("", 0.0)  # The size last asked for, and when.
        # For each child, the digest last applied and the resourceVersion that resulted.
        self._applied: dict[tuple[str, str], tuple[str | None, str]] = {}

    async def converge(self, owner: Queue | Pool, *, may_roll: bool = True) -> None:
        """Make every child match the spec, or raise Blocked."""
        claim = redis_claim(owner) if owner.has_own_redis else None
        live_claim = claim and await self._owned_claim(owner)
        if live_claim:
            live_claim = await self._grow(live_claim, wanted_size(owner))
        if isinstance(owner, Queue):
            config = await self._cache.get(CONFIG_MAP, owner.child_name("queue"))
            owner = as_last_written(owner, dig(config, "data", FILE) or "")
        built = resources.children(owner, self._installation, live_claim or claim)
        # Every name is checked before any write, or pods could connect to someone else's Service.
        pairs = [(await self._owned(owner, child), drift.stamped(child)) for child in built]
        outdated = [(live, wanted) for live, wanted in pairs if self._outdated(live, wanted)]
        if claim and not live_claim:
            await self._create(CLAIM, claim)
        if all(live is None for live, _ in pairs):
            await self.create_secrets(owner)
            self.sidecars_need_token = True  # Even if the user made the Secret: it may be new.
        elif isinstance(owner, Queue) and not self._has_roles:
            await self._add_roles(owner)
        refusals: dict[str, Exception] = {}
        for live, wanted in outdated:
            is_deployment = wanted["kind"] == DEPLOYMENT.name
            if is_deployment and CONFIG_MAP.name in refusals:
                continue  # New pods would run the old ConfigMap, yet count as up to date.
            write = self._resize if is_deployment and not may_roll else self._apply
            try:
                await write(live, wanted)
            except ApiError as error:
                # One refusal must not hold up the rest, such as a suspend.
                refusals.setdefault(wanted["kind"], _refused(wanted, error))
        if refusals:
            raise next(iter(refusals.values()))

    async def pause(self, queue: Queue) -> None:
        """Stop delivery, and change nothing else: a bad edit may be why the queue is paused."""
        if not await self.stop_delivery(queue):
            # There is no usable ConfigMap, as when a queue is created already paused.
            await self.converge(queue.overridden(suspend=True))

    async def stop_delivery(self, queue: Queue) -> bool:
        """Set `suspend` in the live ConfigMap. Returns False if that is missing or damaged."""
        return await self.rewrite_manifest(queue, suspended)

    async def rewrite_manifest(self, owner: Owner, edit: Callable[[str], str | None]) -> bool:
        """Change the live ConfigMap alone. Returns False if there is none, or `edit` gives None."""
        live = await self._owned(owner, header(CONFIG_MAP, owner, "queue"))
        before = dig(live, "data", FILE) or ""
        if live is None or (text := edit(before)) is None:
            return False
        if text != before:
            try:
                await self._patch(CONFIG_MAP, live, {"data": {FILE: text}})
            except ApiError as error:
                raise _refused(live, error) from None
        return True

    async def create_secrets(self, owner: Owner) -> None:
        """Create the Secrets that are missing. The operator can tell which only by trying."""
        # The password outlives its owner, so it may exist. It goes first because a token could
        # fill the quota, and a full quota refuses even a Secret that exists.
        if owner.has_own_redis:
            await self._create(SECRET, password_secret(owner, secrets.token_hex(32)))
        if isinstance(owner, Queue):
            for role in Role:
                if await self._create(SECRET, token_secret(owner, role, secrets.token_hex(32))):
                    self.sidecars_need_token = True

    async def _add_roles(self, queue: Queue) -> None:
        """Give a queue of the first release its other Secrets, before its pods look for them."""
        live = await self._cache.get(DEPLOYMENT, queue.child_name("queue"))
        if live and not knows_roles(live["spec"]["template"]["spec"], queue.name):
            await self.create_secrets(queue)
        self._has_roles = True

    async def _owned(self, owner: Owner, child: Object) -> Object | None:
        """The live object of that name, if there is one and the owner may write to it."""
        kind, name = CHILD_KINDS[child["kind"]], child["metadata"]["name"]
        live = await self._cache.get_for_write(kind, name)
        if live is None:
            return None
        holder = controller(live)
        if holder is None:
            # Left by `kubectl delete --cascade=orphan`, or restored from a backup.
            if _labelled(owner, live) and annotation(live, drift.BUILD_ANNOTATION):
                await self._require_present(owner)
                return live
        elif holder["uid"] == owner.uid:
            return live
        self._cache.forget(kind, name)
        if holder and (holder["kind"], holder["name"]) == (owner.kind.name, owner.name):
            waiting = (
                f"Waiting for {kind.name} {name} of the deleted {owner.noun} of this name to go"
            )
            raise Blocked(Reason.PROGRESSING, waiting)
        raise _name_taken(owner, kind, name)

    async def _require_present(self, owner: Owner) -> None:
        """Reads past the cache: an orphan that a deleted owner took back would go with it."""
        live = await self._kube.get(owner.kind, owner.namespace, owner.name)
        if dig(live, "metadata", "uid") != owner.uid or dig(live, "metadata", "deletionTimestamp"):
            raise ApiError(HTTPStatus.CONFLICT, f"the {owner.noun} has been deleted")

    async def _owned_claim(self, owner: Owner) -> Object | None:
        name = owner.child_name("redis")
        claim = await self._cache.get_for_write(CLAIM, name)
        if claim and not _labelled(owner, claim):
            self._cache.forget(CLAIM, name)
            raise _name_taken(owner, CLAIM, name)
        return claim

    async def _grow(self, claim: Object, size: str) -> Object:
        """Ask for a larger volume. A refusal is only noted, since the queue still works."""
        if amount(size) <= amount(requested(claim)) or dig(claim, "status", "phase") != "Bound":
            self.growth_error = ""
            return claim
        tried, at = self._growth_tried
        if tried == size and time.monotonic() - at < _GROWTH_RETRY:
            return claim
        self._growth_tried = (size, time.monotonic())
        try:
            larger = {"spec": {"resources": {"requests": {"storage": size}}}}
            return await self._patch(CLAIM, claim, larger)
        except ApiError as error:
            self.growth_error = str(error)
            return claim

    async def _patch(self, kind: Kind, live: Object, change: Object) -> Object:
        metadata = change.get("metadata", {}) | identity(live)
        result = await self._kube.merge(kind, change | {"metadata": metadata})
        self._cache.store(kind, result)
        self._log("patch", result)
        return result

    def _outdated(self, live: Object | None, wanted: Object) -> bool:
        if live is None:
            return True
        # An admission webhook may alter what we apply, and applying it again would not help.
        if self._applied.get(_identity(wanted)) == _fingerprint(live, wanted):
            return False
        if drift.needs_apply(live, wanted):
            return True
        self._applied[_identity(wanted)] = _fingerprint(live, wanted)  # Comparing is slow.
        return False

    async def _resize(self, live: Object | None, wanted: Object) -> None:
        """Give a Deployment its wanted size, and leave its pods as they are."""
        if live is None:
            return
        replicas = wanted["spec"]["replicas"]
        if (live["spec"]["replicas"], is_beside_pool(live)) != (replicas, is_beside_pool(wanted)):
            annotations = {BESIDE_POOL_ANNOTATION: annotation(wanted, BESIDE_POOL_ANNOTATION)}
            change = {"metadata": {"annotations": annotations}, "spec": {"replicas": replicas}}
            await self._patch(DEPLOYMENT, live, change)

    async def _apply(self, live: Object | None, wanted: Object) -> None:
        kind = CHILD_KINDS[wanted["kind"]]
        if live is None:
            # Unforced, so that it fails if someone else has just taken the name.
            result = await self._kube.apply(kind, wanted, force=False)
        else:
            result = await self._update(kind, live, wanted)
        self._cache.store(kind, result)
        self._applied[_identity(wanted)] = _fingerprint(result, wanted)
        self._log("apply", wanted)

    async def _update(self, kind: Kind, live: Object, wanted: Object) -> Object:
        # With its uid, a write can only reach the object whose owner was checked.
        wanted = wanted | {"metadata": wanted["metadata"] | {"uid": live["metadata"]["uid"]}}
        try:
            return await self._kube.apply(kind, wanted, force=True)
        except ApiError as error:
            invalid = error.status == HTTPStatus.UNPROCESSABLE_ENTITY
            if not (invalid and drift.same_build(live, wanted)):
                raise
        # An apply keeps what others added to a list, and an edited port then clashes with ours
        # by name. A merge replaces lists whole.
        return await self._kube.merge(kind, wanted)

    async def _create(self, kind: Kind, obj: Object) -> bool:
        try:
            # A quota is charged for a real attempt, even one that finds the name in use.
            absent = await self._kube.create(kind, obj, dryRun="All")
            if absent and await self._kube.create(kind, obj):
                self._log("create", obj)
                return True
        except ApiError as error:
            raise _refused(obj, error) from None
        return False

    def _log(self, action: str, obj: Object) -> None:
        log.info(
            "Wrote %s %s", *_identity(obj), extra={"action": action, "queue": str(self._cache.key)}
        )


def _labelled(owner: Owner, obj: Object) -> bool:
    return bool(dig(obj, "metadata", "labels", owner.label) == owner.name)


def _identity(obj: Object) -> tuple[str, str]:
    return obj["kind"], obj["metadata"]["name"]


def _fingerprint(live: Object, wanted: Object) -> tuple[str | None, str]:
    return annotation(wanted, drift.BUILD_ANNOTATION), live["metadata"]["resourceVersion"]


def _name_taken(owner: Owner, kind: Kind, name: str) -> Blocked:
    noun = owner.noun
    message = f"{kind.name} {name} exists and is not this {noun}'s: delete it, or rename the {noun}"
    return Blocked(Reason.NAME_TAKEN, message)


def _refused(obj: Object, error: ApiError) -> Exception:
    kind, name = _identity(obj)
    if error.is_refusal:
        return Blocked(Reason.REFUSED, f"The API server refused {kind} {name}: {error}")
    if error.is_server_error:
        return Blocked(
            Reason.PROGRESSING, f"Waiting for the API server to take {kind} {name}: {error}"
        )
    return error
