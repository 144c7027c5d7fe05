"""Says in a sentence which model `--method auto` picked."""

from lyn_tf.runs.config import Config
from lyn_tf.runs.registry import AUTO, LINEAR, MLP


def what_auto_picked(plan: Config) -> str | None:
    """None if the method was named."""
    if "method" in plan.given or plan.method == AUTO:
        return None
    if plan.tagger == LINEAR:
        model = (
            f"the {LINEAR} tagger, which borrows by mixing in each picture's neighbors' features"
        )
    else:
        model = f"the {MLP} tagger" if plan.task_entry.is_tagging else f"the {plan.decoder} decoder"
        model += " with the word prior" * bool(plan.word_prior)
        borrows = plan.method_entry.borrows and plan.transfer_weight
        model += ", trained by " + ("neighbor transfer" if borrows else "plain likelihood")
    return f"--method {AUTO} picked {plan.method}: {model}."
