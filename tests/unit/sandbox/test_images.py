import json
from pathlib import Path

import pytest

from trimtab.sandbox import SandboxError, images, oci
from trimtab.sandbox.images import Reference, Retag

parse = Reference.parse


@pytest.mark.parametrize(
    ("image", "expected"),
    [
        ("redis", Reference("redis")),
        ("library/redis:7", Reference("redis", "7")),
        ("rayproject/ray:2.61.0", Reference("rayproject/ray", "2.61.0")),
        ("example.test:5000/team/tool:1", Reference("team/tool", "1")),
        ("localhost/tool", Reference("tool")),
    ],
)
def test_a_name_is_read_as_a_registry_sees_it(image: str, expected: Reference) -> None:
    assert parse(image) == expected


@pytest.mark.parametrize(
    ("image", "version"),
    [
        ("rayproject/ray:2.46.0", "2.46.0"),
        ("rayproject/ray:2.46.0-py311-cpu", "2.46.0"),
        ("rayproject/ray:2.46.0rc1", None),
        ("rayproject/ray:2.46", None),
        ("rayproject/ray:latest", None),
        ("rayproject/ray-ml:2.46.0", None),
    ],
)
def test_only_an_exact_version_is_ray(image: str, version: str | None) -> None:
    assert images.ray_version(parse(image)) == version


def test_an_extra_image_with_a_tag_wins_over_one_without() -> None:
    extras = {"tool": "/any", "tool:2": "/two"}
    found = [images.extra_folder(parse(name), extras) for name in ("tool:1", "tool:2", "other:2")]
    assert found == [Path("/any"), Path("/two"), None]


def test_the_last_retag_of_a_tag_decides_its_content() -> None:
    retags = [Retag(parse("a:1"), parse("a:1")), Retag(parse("a:1"), parse("b:2"))]
    assert images.follow_retags(parse("a:1"), retags) == (parse("b:2"), 2)
    assert images.follow_retags(parse("a:2"), retags) == (parse("a:2"), 0)


def test_a_built_image_is_read_from_its_layout(tmp_path):
    parts = oci.build(images.pause(b"program"), "pause")
    (tmp_path / "blobs/sha256").mkdir(parents=True)
    for each in parts:
        (tmp_path / "blobs" / each.digest.replace(":", "/")).write_bytes(each.data)
    (tmp_path / "index.json").write_text(json.dumps({"manifests": [parts[0].descriptor]}))
    assert oci.read_layout(tmp_path) == parts
    (tmp_path / "index.json").write_text(json.dumps({"manifests": [parts[0].descriptor] * 2}))
    with pytest.raises(SandboxError, match="exactly one image"):
        oci.read_layout(tmp_path)


def test_a_digest_follows_the_identity_and_nothing_else() -> None:
    first, again, other = (oci.build(images.ray(Path("/ray")), name)[0].digest for name in "aab")
    assert first == again != other
