"""Saves a simulation as JSON, and loads it into a new one: the stored objects, and what runs in the pods."""

from tests.simulation.model.batch import JobController
from tests.simulation.model.kubelets import Container, Session
from tests.simulation.model.loop import later, now
from tests.simulation.model.ray_jobs import JOB_START_SECONDS, Run
from tests.simulation.model.storage import is_owned_by, name_of, uid_of
from tests.simulation.services.serve import Application, Instance

_OF_A_CONTAINER = ("ip", "started", "stopped", "restarts", "joined_at", "busy_until", "draining")
_OF_A_RUN = ("submission_id", "began_at", "status", "ended_at")
_OF_SERVE = ("capacity", "has_routes", "all_ran_at")


def save(world):
    storage = world.storage
    plurals = sorted(
        storage.objects.keys() - {"events", "leases"}, key=lambda each: (each == "rayservices", each)
    )
    objects = {plural: storage.all(plural) for plural in plurals if storage.all(plural)}
    snapshot = {"time": now(), "objects": objects, "logs": dict(world.server.logs)}
    if hasattr(world, "numaflow"):
        snapshot["backlog"] = dict(world.numaflow.backlog)
        snapshot["pausing since"] = dict(world.numaflow._pausing_since)
    else:
        snapshot["containers"] = [_save_container(world, each) for each in world.kubelets.containers.values()]
        # The referee looks up which Serve config was meant for which image.
        specs = {each.new["metadata"]["generation"]: each.new for each in storage.log["rayservices"]}
        snapshot["earlier services"] = list(specs.values())[:-1]
    return snapshot


def load_objects(server, snapshot):
    server.logs.update(snapshot["logs"])
    for plural, objects in snapshot["objects"].items():
        for each in (*(snapshot["earlier services"] if plural == "rayservices" else ()), *objects):
            server.storage.put(plural, each)


def load(world, snapshot):
    if hasattr(world, "numaflow"):
        world.numaflow.backlog.update(snapshot["backlog"])
        world.numaflow._pausing_since.update(snapshot["pausing since"])
    else:
        _load_containers(world, snapshot)
    load_objects(world.server, snapshot)
    for job in world.storage.all("jobs"):
        pods = [name_of(pod) for pod in world.storage.all("pods") if is_owned_by(pod, job)]
        _job_controller(world)._made[uid_of(job)] = pods


def _save_container(world, container):
    saved = _fields(container, _OF_A_CONTAINER) | {
        "uid": uid_of(container.pod),
        "node": container.machine.name,
        "head": container.head and uid_of(container.head.pod),
    }
    if container.pod not in world.storage.all("pods"):
        saved["pod"] = container.pod
    if session := container.session:
        saved |= {"session": session.name, "runs": [_fields(run, _OF_A_RUN) for run in session.jobs.values()]}
    if hasattr(world, "serve") and (instance := world.serve.instances.get(session)):
        applications = {name: [each.version, each.settles_at] for name, each in instance.applications.items()}
        saved["serve"] = _fields(instance, _OF_SERVE) | {"applications": applications}
    return saved


def _load_containers(world, snapshot):
    kubelets, pods = world.kubelets, {uid_of(pod): pod for pod in snapshot["objects"].get("pods", ())}
    for saved in snapshot["containers"]:
        uid, fields = saved["uid"], {name: saved[name] for name in _OF_A_CONTAINER}
        container = Container(
            pods.get(uid) or saved["pod"], machine=world.nodes.machines[saved["node"]], **fields
        )
        kubelets.containers[uid] = kubelets._present[uid] = container
    for saved in snapshot["containers"]:
        container = kubelets.containers[saved["uid"]]
        if saved["head"]:
            container.head = kubelets.containers[saved["head"]]
            container.heads_joined.append(container.head)
        if container.draining:
            kubelets.drain(container)
        if "session" in saved:
            container.session = Session(container, saved["session"])
            for run in saved["runs"]:
                _load_run(world, Run(session=container.session, **run))
        if "serve" in saved:
            _load_serve(world, container.session, saved["serve"])


def _load_run(world, run):
    run.session.jobs[run.submission_id] = run
    world.job_api.runs.append(run)
    if run.goes_on:
        starts_in = run.began_at + JOB_START_SECONDS - now()
        later(max(starts_in, 0), run.move_to, "RUNNING")
        later(starts_in + int(world.setup.entrypoint.split()[1]), run.move_to, "SUCCEEDED")


def _load_serve(world, session, saved):
    applications = {name: Application(*each) for name, each in saved["applications"].items()}
    instance = world.serve.instances[session] = Instance(**saved | {"applications": applications})
    for each in applications.values():
        later(max(each.settles_at - now(), 0) + 0.001, world.serve._settle, instance)


def _job_controller(world):
    listeners = (getattr(each, "__self__", None) for each in world.storage._listeners["jobs"])
    return next(each for each in listeners if isinstance(each, JobController))


def _fields(thing, names):
    return {name: getattr(thing, name) for name in names}
