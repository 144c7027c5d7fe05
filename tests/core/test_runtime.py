import pytest

from lyn_tf.core.console import Pace
from lyn_tf.core.runtime import best_precision, choose_compute, gpu_remark, import_tensorflow


@pytest.mark.parametrize(
    ("gpus", "flags", "onednn", "expected"),
    [
        ([], ["avx2"], True, "float32"),
        ([], ["avx2", "avx512_bf16"], True, "bfloat16"),
        ([], ["amx_bf16"], False, "float32"),
        ([{"compute_capability": (7, 5)}], ["amx_bf16"], True, "float32"),
        ([{"compute_capability": (9, 0)}], [], False, "bfloat16"),
    ],
)
def test_bfloat16_is_chosen_only_where_it_is_native(gpus, flags, onednn, expected):
    assert best_precision(gpus, flags, onednn) == expected


def test_flags_override_the_choice_and_it_is_said():
    assert "bfloat16" in str(choose_compute("bfloat16", xla=False))
    assert str(choose_compute(xla=False)).endswith("no XLA")
    assert str(choose_compute(xla=True)).endswith("XLA for the encoder and additive attention")


def test_a_gpu_that_is_missing_or_too_new_is_explained():
    built = ["sm_60", "sm_89", "compute_90"]
    assert "can use no GPU" in gpu_remark([], built, has_card=True)
    assert "newer" in gpu_remark([{"compute_capability": (12, 0)}], built, has_card=True)
    assert not gpu_remark([{"compute_capability": (9, 0)}], built, has_card=True)
    assert not gpu_remark([], built, has_card=False)


def test_float32_is_float32_on_a_gpu_too():
    choose_compute("float32", xla=False)
    assert not import_tensorflow().config.experimental.tensor_float_32_execution_enabled()


def test_the_estimate_ignores_the_start_and_waits_for_a_second_batch():
    """The first batch of 8 comes after a minute of compiling, and each later one takes 8 s."""
    pace = Pace(801)
    for done in range(1, 9):
        pace.record(done, 60 + done * 1e-6)
    assert pace.left is None
    for done in range(9, 17):
        pace.record(done, 68 + done * 1e-6)
    assert pace.left.total_seconds() == 801 - 9
