"""YAML inside a field, as people write and save it."""

import pytest

from trimtab.model.yamltext import MAX_CHARACTERS, MAX_DEPTH, read_mapping

TEXT = "pip:\n  - a==1\nenv_vars:\n  NAME: é\n"


def bomb(seed, levels):
    rows = (f"k{n}: &k{n} [{', '.join([f'*k{n - 1}'] * 9)}]" for n in range(1, levels))
    return "\n".join([f"k0: &k0 {seed}", *rows])


@pytest.mark.parametrize(
    "text",
    [
        TEXT.rstrip(),
        TEXT.replace("\n", "\r\n"),
        TEXT.replace("\n", "  \n\n"),
        "\ufeff" + TEXT,
        f"# A comment\n---\n{TEXT}...\n",
        f"---\n{TEXT}---\n",
        "    " + TEXT.replace("\n", "\n    "),
        '{"pip":["a==1"],\n\t"env_vars":{"NAME":"\\u00e9"}}',
    ],
)
def test_the_way_it_was_saved_changes_nothing(text):
    assert read_mapping(text) == {"pip": ["a==1"], "env_vars": {"NAME": "é"}}


@pytest.mark.parametrize(
    ("written", "value"),
    [
        *[("1e-3", 0.001), ("1_000", 1000), ("0x1f", 31), ("010", 8), ("-.5", -0.5)],
        *[("yes", True), ("~", None), ("'1'", "1")],
        *((each, each) for each in ("2026-01-01", "12:30", "1.2.3", "=", "$(A)")),
        ("{1: a, true1: b, null: c, off: d}", {"1": "a", "true1": "b", "null": "c", "false": "d"}),
        ("[&x {a: 1, b: 1}, {<<: *x, b: 2}]", [{"a": 1, "b": 1}, {"a": 1, "b": 2}]),
    ],
)
def test_values_read_as_in_kubernetes(written, value):
    assert repr(read_mapping(f"key: {written}")) == repr({"key": value})


@pytest.mark.parametrize("text", ["", " \n", "# Nothing\n", "---\n", "null"])
def test_nothing_is_an_empty_mapping(text):
    assert read_mapping(text) == {}


def test_many_anchors_do_not_add_up_to_depth():
    text = "\n".join(f"a{n}: &a{n} [1]\nb{n}: [[*a{n}]]" for n in range(MAX_DEPTH))
    assert read_mapping(text)["b1"] == [[[1]]]


@pytest.mark.parametrize(
    ("text", "complaint"),
    [
        pytest.param("a: 1\nb:\n\tc: 2", "^line 3, column 1: ", id="tab"),
        pytest.param("a: 1\r\nb: c: d", "^line 2, column 5: ", id="colon"),
        pytest.param("é: éééé\nb: \x1b\n\n", "^line 2: control characters", id="control character"),
        pytest.param("a: !!python/name:len ''", "^line 1, column 4: ", id="python tag"),
        pytest.param("a: !!bool perhaps", "perhaps", id="unfit for its tag"),
        pytest.param("a: 1\nb: *c", "^line 2: the alias", id="unknown alias"),
        pytest.param("a: &a [*a]", "^line 1: the alias", id="cycle"),
        pytest.param("- a", "one YAML mapping", id="list"),
        pytest.param("a: 1\n---\nb: 2", "one YAML mapping", id="two documents"),
        pytest.param("a: .inf", "JSON cannot hold", id="infinity"),
        pytest.param("a: !!binary aGk=", "JSON cannot hold", id="bytes"),
        pytest.param("a: 0x" + "f" * 5000, "more than 64 bits", id="huge number"),
        pytest.param("#" * (MAX_CHARACTERS + 1), "longer than", id="long"),
        pytest.param("a: " + "[" * 60 + "]" * 60, "^line 1: is nested", id="deep"),
        pytest.param("a: " + "[" * 100_000, "^line 1.* nest", id="bottomless"),
        pytest.param(
            "k0: &k0 1\n" + "\n".join(f"k{n + 1}: &k{n + 1} [*k{n}]" for n in range(MAX_DEPTH)),
            "is nested",
            id="deep through aliases",
        ),
        pytest.param(bomb("[]", 12), "^line 6: has more than", id="bomb of values"),
        pytest.param(bomb("x" * 10_000, 4), "^line 3: has more than", id="bomb of text"),
    ],
)
def test_what_cannot_be_read_is_named(text, complaint):
    with pytest.raises(ValueError, match=complaint):
        read_mapping(text)
