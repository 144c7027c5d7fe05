import pytest

from lyn_tf.runtime import best_precision, choose_compute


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
