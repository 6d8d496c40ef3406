import pytest

pytest.register_assert_rewrite("tests.simulation.conformance", "tests.simulation.stories")
