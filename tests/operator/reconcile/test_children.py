"""What is written to a queue's children, and when. tests/e2e/test_repair.py uses a real cluster."""

from pathlib import Path

import pytest

from delayqueue import manifest
from delayqueue_operator.kube.objects import controller, controls, dig
from delayqueue_operator.reconcile import children as children_module
from tests.operator.reconcile.rig import NAME, REDIS_NAME, children
from tests.operator.samples import EXTERNAL, UPGRADED, container

CLAIMS = "persistentvolumeclaims"
TOKENS = [("secrets", name) for name in (NAME, "dqread-orders", "dqapp-orders")]
OF_QUEUE = [(kind, NAME) for kind in ("configmaps", "services", "deployments")]
OF_QUEUE.append(("poddisruptionbudgets", NAME))
OF_REDIS = [(kind, REDIS_NAME) for kind in ("services", "statefulsets", "poddisruptionbudgets")]


async def test_a_new_queue_gets_each_child_after_what_it_needs(rig):
    rig.apply()
    lasting = [(CLAIMS, REDIS_NAME), ("secrets", REDIS_NAME)]
    owned = [*TOKENS, *OF_REDIS, *OF_QUEUE]

    assert children(await rig.reconcile()) == lasting + owned
    assert all(controls(rig.queue(), rig.objects.get(*child)) for child in owned)
    assert not any(controller(rig.objects.get(*child)) for child in lasting)


async def test_a_queue_on_an_external_redis_gets_none_of_its_own(rig):
    rig.apply(redis=EXTERNAL)
    assert children(await rig.reconcile()) == [*TOKENS, *OF_QUEUE]


async def test_a_queue_of_the_first_release_gets_its_other_secrets_before_its_pods_roll(rig):
    await rig.make_ready(redis=EXTERNAL)
    admin = rig.objects.get("secrets", NAME)
    rig.objects.edit("deployments", NAME, spec={"template": {"spec": {"volumes": []}}})
    for secret in TOKENS[1:]:
        rig.objects.delete(*secret)
    rig.restart()

    assert children(await rig.reconcile())[-3:] == [*TOKENS[1:], ("deployments", NAME)]
    assert rig.objects.get("secrets", NAME) == admin
    rig.restart()
    assert children(await rig.reconcile()) == []


async def test_a_secret_that_the_user_made_is_kept(rig):
    own = rig.objects.put("secrets", {"metadata": {"name": NAME}, "stringData": {"token": "mine"}})
    await rig.make_ready()
    assert rig.objects.get("secrets", NAME) == own


@pytest.mark.parametrize("child", OF_QUEUE + OF_REDIS)
async def test_a_deleted_child_is_made_again(rig, child):
    await rig.make_ready()
    rig.objects.delete(*child)
    assert children(await rig.reconcile()) == [child]
    assert controls(rig.queue(), rig.objects.get(*child))


async def test_an_edited_child_is_repaired_and_a_field_that_others_added_is_no_drift(rig):
    await rig.make_ready()
    rig.objects.edit("deployments", NAME, metadata={"labels": {"team": "shop"}})
    assert children(await rig.reconcile()) == []

    rig.objects.edit("deployments", NAME, spec={"replicas": 9})
    assert children(await rig.reconcile()) == [("deployments", NAME)]
    assert rig.objects.get("deployments", NAME)["spec"]["replicas"] == 1


@pytest.mark.parametrize(
    ("edit", "kinds"),
    [
        ({"replicas": 2}, ["deployments"]),
        ({"suspend": True}, ["configmaps"]),
        ({"lease": "1m"}, ["configmaps", "deployments"]),
        ({"lease": "30s"}, []),  # Its default.
    ],
)
async def test_an_edit_writes_only_the_children_that_it_changes(rig, edit, kinds):
    await rig.make_ready()
    rig.apply(**edit)
    assert children(await rig.reconcile()) == [(kind, NAME) for kind in kinds]


async def test_an_upgrade_rolls_the_pods_and_leaves_redis_until_it_is_down(rig):
    await rig.make_ready()
    rig.restart(UPGRADED)
    assert children(await rig.reconcile()) == [("deployments", NAME)]

    rig.objects.edit("statefulsets", REDIS_NAME, status={"readyReplicas": 0})
    await rig.reconcile()
    assert container(rig.objects.get("statefulsets", REDIS_NAME))["image"] == "redis:8"


@pytest.mark.parametrize("child", [("services", NAME), (CLAIMS, REDIS_NAME)])
async def test_nothing_is_written_while_someone_else_has_one_of_the_names(rig, child):
    plural, name = child
    rig.objects.put(plural, {"metadata": {"name": name}})
    rig.apply()
    assert children(await rig.reconcile()) == []
    assert rig.condition("Stalled")["status"] == "True"
    assert rig.events() == [("Warning", "NameTaken")]
    assert name in rig.condition("Ready")["message"]

    rig.objects.delete(*child)  # No watch sees this, as the object has none of our labels.
    assert child in await rig.reconcile()


async def test_a_queue_waits_for_its_namesakes_children_and_adopts_them_once_orphaned(rig):
    await rig.make_ready(redis=EXTERNAL)
    rig.objects.delete("delayqueues", "orders")
    rig.apply(redis=EXTERNAL)
    assert children(await rig.reconcile()) == []
    assert "of the deleted queue" in rig.condition("Ready")["message"]

    for child in OF_QUEUE:
        rig.objects.edit(*child, metadata={"ownerReferences": None})
    assert children(await rig.reconcile()) == OF_QUEUE
    assert all(controls(rig.queue(), rig.objects.get(*child)) for child in OF_QUEUE)


@pytest.mark.parametrize("is_gone", [False, True])
async def test_a_queue_that_is_being_deleted_leaves_its_orphans_alone(rig, is_gone):
    await rig.make_ready(redis=EXTERNAL)
    await rig.reconcile()
    rig.objects.edit("delayqueues", "orders", metadata={"deletionTimestamp": "now"})
    if is_gone:
        rig.objects.delete("delayqueues", "orders")
    rig.objects.changes.clear()  # The watch of queues lags behind that of their children.

    rig.objects.edit("deployments", NAME, metadata={"ownerReferences": None})

    assert await rig.reconcile() == []
    assert await rig.reconcile() == []
    assert rig.next_run is None


@pytest.mark.parametrize(("status", "reason"), [(403, "Refused"), (500, "Progressing")])
async def test_an_error_on_one_child_is_named_and_holds_up_no_other(rig, status, reason):
    rig.objects.errors["services"] = status
    rig.apply(redis=EXTERNAL)
    await rig.reconcile()
    assert rig.condition("Ready")["reason"] == reason
    assert f"Service {NAME}: error {status}" in rig.condition("Ready")["message"]
    assert rig.objects.get("deployments", NAME)

    rig.objects.errors.clear()
    assert children(await rig.reconcile()) == [("services", NAME)]


async def test_pods_are_not_rolled_while_their_config_map_is_refused(rig):
    await rig.make_ready()
    before = rig.objects.get("deployments", NAME)
    rig.objects.errors["configmaps"] = 422
    rig.apply(lease="1m")
    await rig.reconcile_until("Refused")
    assert rig.objects.get("deployments", NAME) == before


def claim_size(rig):
    return dig(rig.objects.get(CLAIMS, REDIS_NAME), "spec", "resources", "requests", "storage")


async def test_a_larger_size_grows_the_claim_and_redis_follows_once_the_volume_has(rig):
    await rig.make_ready()
    rig.apply(redis={"storage": {"size": "3Gi"}})
    assert children(await rig.reconcile()) == [(CLAIMS, REDIS_NAME)]
    assert claim_size(rig) == "3Gi"

    rig.objects.edit(CLAIMS, REDIS_NAME, status={"capacity": {"storage": "3Gi"}})
    assert children(await rig.reconcile()) == [("statefulsets", REDIS_NAME)]


async def test_a_claim_that_cannot_grow_leaves_the_queue_ready_and_is_tried_later(rig, monkeypatch):
    await rig.make_ready()
    rig.objects.errors[CLAIMS] = 403
    rig.apply(redis={"storage": {"size": "3Gi"}})
    await rig.reconcile()
    assert rig.condition("Ready")["status"] == "True"
    assert rig.condition("Ready")["message"].endswith("cannot grow: error 403")

    rig.objects.errors.clear()
    assert await rig.reconcile() == []
    monkeypatch.setattr(children_module, "_GROWTH_RETRY", 0)
    await rig.reconcile()
    assert claim_size(rig) == "3Gi"


async def test_schedules_reach_the_pods_with_their_revision_and_roll_none(rig):
    def read():
        text = rig.objects.get("configmaps", NAME)["data"]["queue.yaml"]
        return manifest.parse(text.encode(), Path("queue.yaml")).queues[0]

    await rig.make_ready()
    first, body = read().revision, {"none": None, "text": "1e3", "n": [1.5]}

    rig.apply(schedules=[{"id": "a", "body": [body], "repeat": {"cron": "no cron"}}])
    assert children(await rig.reconcile()) == [("configmaps", NAME)]
    assert read().spec.schedules[0].body == [body]

    rig.apply(replicas=3)
    assert ("configmaps", NAME) not in await rig.reconcile()

    rig.apply(schedules=[])
    assert children(await rig.reconcile()) == [("configmaps", NAME)]
    assert first.created
    assert (read().spec.schedules, read().revision) == ((), (first.created, first.generation + 3))
