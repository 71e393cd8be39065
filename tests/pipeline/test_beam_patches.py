"""A change in Beam that would undo one of our patches stops the local runner as it starts."""

import pytest

from beam_prep._errors import RunError
from beam_prep._runners.local import fn_api


@pytest.mark.parametrize(("owner", "name"), [one[:2] for one in fn_api.PATCHED])
def test_a_renamed_target_is_named(owner, name, monkeypatch):
    monkeypatch.setattr(owner, name, None)
    with pytest.raises(RunError, match=rf"does not fit Beam .* has changed .*\.{name}; install"):
        fn_api.run(lambda _: pytest.fail("the pipeline was built"), None, [])


def test_other_arguments_count_as_a_change(monkeypatch):
    fn_api.check_patched_names()
    monkeypatch.setattr(fn_api.GroupingBuffer, "partition", lambda self, count, order: [])
    with pytest.raises(RunError, match=r"GroupingBuffer\.partition"):
        fn_api.check_patched_names()
