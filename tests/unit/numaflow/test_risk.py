import pytest

from trimtab.model.core import Custom
from trimtab.model.meta import Meta
from trimtab.numaflow import config, labels
from trimtab.numaflow.api.others import HOME_CONFIG, ConfigMap
from trimtab.numaflow.config import Schedule
from trimtab.numaflow.risk import SHIPPED, Preference, Risk, risk_of
from trimtab.planning.observed import Observed

NONE, PROGRESSIVE, DATA_LOSS, RECREATE = Risk


def nested(path, value):
    for name in reversed(path.split(".")):
        value = {name.removesuffix("[]"): [value] if name.endswith("[]") else value}
    return value


def read(name, data, purpose=""):
    config_map = ConfigMap(Meta(name, "home", labels={labels.CONFIG: purpose}), data)
    return config.read(Observed(Custom(Meta("rollout")), 0, secondary={HOME_CONFIG: [config_map]}))


@pytest.mark.parametrize(
    ("kind", "path", "risk"),
    [
        ("pipeline", "interStepBufferServiceName", RECREATE),
        ("pipeline", "edges[].to", DATA_LOSS),
        ("pipeline", "edges[].conditions.tags.operator", DATA_LOSS),
        ("pipeline", "edges[].onFull", NONE),
        ("pipeline", "vertices[].udf.container.image", DATA_LOSS),
        ("pipeline", "vertices[].udf.container.envFrom[].prefix", DATA_LOSS),
        ("pipeline", "vertices[].udf.container.resources.limits.cpu", NONE),
        ("pipeline", "vertices[].udf.builtin.name", DATA_LOSS),
        ("pipeline", "vertices[].initContainerTemplate.env[].value", DATA_LOSS),
        ("pipeline", "vertices[].volumes[].name", DATA_LOSS),
        ("pipeline", "sideInputs[].container.args", DATA_LOSS),
        ("pipeline", "templates.daemon.replicas", DATA_LOSS),
        ("pipeline", "vertices[].source.kafka.topic", PROGRESSIVE),
        ("pipeline", "vertices[].sink.sqs.queueName", PROGRESSIVE),
        ("pipeline", "vertices[].scale.min", NONE),
        ("interstepbufferservice", "jetstream.replicas", RECREATE),
        ("interstepbufferservice", "jetstream.persistence.volumeSize", RECREATE),
        ("interstepbufferservice", "jetstream.version", DATA_LOSS),
        ("interstepbufferservice", "redis.external.url", DATA_LOSS),
        ("interstepbufferservice", "jetstream.settings", NONE),
        ("monovertex", "source.transformer.container.command", PROGRESSIVE),
        ("monovertex", "sink.fallback.udsink.container.image", PROGRESSIVE),
        ("monovertex", "sink.onSuccess.udsink.container.image", PROGRESSIVE),
        ("monovertex", "udf.container.image", PROGRESSIVE),
        ("monovertex", "sidecars[].envFrom[].prefix", PROGRESSIVE),
        ("monovertex", "source.kafka.topic", PROGRESSIVE),
        ("monovertex", "limits.readBatchSize", NONE),
        ("numaflowcontroller", "version", DATA_LOSS),
    ],
)
def test_the_risk_of_an_edit(kind, path, risk):
    assert risk_of(nested(path, "a"), nested(path, "b"), SHIPPED[kind]) is risk


@pytest.mark.parametrize(
    ("kind", "old", "new", "risk"),
    [
        (
            "pipeline",
            {"vertices": [{"source": {"http": {}}}]},
            {"vertices": [{"source": {"nats": {}}}]},
            DATA_LOSS,
        ),
        ("pipeline", {"edges": [{"to": "a"}]}, {"edges": [{"to": "a"}, {"to": "b"}]}, DATA_LOSS),
        ("interstepbufferservice", {"jetstream": {}}, {"redis": {}}, RECREATE),
    ],
)
def test_the_risk_of_a_part_that_comes_or_goes(kind, old, new, risk):
    assert risk_of(old, new, SHIPPED[kind]) is risk_of(new, old, SHIPPED[kind]) is risk


@pytest.mark.parametrize(
    ("path", "risk"),
    [
        ("sidecars[].envFrom[].prefix", PROGRESSIVE),
        ("source.kafka.topic", PROGRESSIVE),
        ("udf.container.image", PROGRESSIVE),
        ("volumes[].name", NONE),
    ],
)
def test_a_list_with_numaplanes_slips_is_read_as_it_was_meant(path, risk):
    paths = ("spec.sidecars.envfrom", "spec.vertices.source.kafka", "spec.sink.udsink.container.image")
    text = "progressive:\n" + "".join(f"- {{path: {each}, includeSubfields: true}}\n" for each in paths)
    rules = read("rules", {"monovertex": text}, "usde-config").rules["monovertex"]
    assert risk_of(nested(path, "a"), nested(path, "b"), rules) is risk


@pytest.mark.parametrize("text", ["", "1,2,3", "1,2,3,4,5", "1,2,3,x", "-1,2,3,4", "1,2,3," + "9" * 5000])
def test_a_malformed_schedule_is_none(text):
    assert Schedule.parse(text) is None


def test_a_file_as_windows_saves_it():
    text = "\ufeffdefaultUpgradeStrategy: pause-and-drain\r\n"
    text += 'permittedRiders: "group=,kind=ConfigMap;\\\r\n  group=a.b,kind=C;"\r\n'
    found = read(config.NAME, {config.KEY: text})
    assert (found.preference, found.permitted_riders) == (
        "pause-and-drain",
        {("", "ConfigMap"), ("a.b", "C")},
    )


def test_keys_that_a_file_lacks_are_not_those_of_having_no_file():
    found = read(config.NAME, {config.KEY: "logLevel: INFO"})
    assert (found.preference, found.pipeline.max_recyclable_duration_minutes) == (Preference.NONE, 60)
    shipped = read("unrelated", {})
    assert (shipped.preference, shipped.pipeline.max_recyclable_duration_minutes) == (
        Preference.PROGRESSIVE,
        240,
    )


@pytest.mark.parametrize(
    ("text", "complaint"),
    [
        ("defaultUpgradeStrategy: progresive", "defaultUpgradeStrategy: 'progresive' is not one of"),
        (
            "pipeline: {recycleScaleFactor: 0}",
            "config.yaml: pipeline.recycleScaleFactor: expected `int` >= 1",
        ),
        ("permittedRiders: HPA", "permittedRiders: must have the form"),
        ("- a", "config.yaml: must be one YAML mapping"),
    ],
)
def test_a_wrong_file_is_named(text, complaint):
    assert complaint in read(config.NAME, {config.KEY: text}).fault.summary
