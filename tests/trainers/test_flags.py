import pytest

from contrasort.trainers import train_cc, train_hgclr, train_sccl
from contrasort.trainers.flags import _flag_options


@pytest.mark.parametrize(
    "script", [train_sccl.SCRIPT, train_hgclr.SCRIPT, train_cc.SCRIPT], ids=lambda s: s.kind
)
def test_every_generated_flag_has_help_from_its_docstring(script):
    for cls, names in ((script.settings, script.setting_flags), (script.config, script.config_flags.split())):
        assert all(_flag_options(cls, name)["help"][0] != "(" for name in names)


def test_a_flag_has_its_fields_type_and_an_absent_config_value_is_left_to_the_preset():
    given = train_sccl.SCRIPT.parse(["--alpha", "10", "--augmentation_models", "a", "b", "--keep_trained"])
    assert (repr(given["alpha"]), given["augmentation_models"], given["keep_trained"]) == (
        "10.0",
        ["a", "b"],
        True,
    )
    assert given["augmentation_rate"] == 0.2
    assert "temperature" not in given
