"""Run by a Python that has Transformers: `MODEL PICTURE REQUEST CAPTION`.

For each token of the caption, it prints how far its logit is above that of the end, as JSON.
The picture must have the tower's size.
"""

import json
import sys

import numpy as np
import torch
from PIL import Image
from tokenizers import Tokenizer
from transformers import AutoModelForImageTextToText


def to_eight_bits(rows):
    scale = rows.abs().amax(1, keepdim=True) / 127
    rows.copy_((rows / scale).round() * scale)


folder, picture, request, caption = sys.argv[1:]
model = AutoModelForImageTextToText.from_pretrained(folder, dtype=torch.float32).eval()
# As a run and its export hold them: every matrix, and the embeddings of what is written.
for layer in model.modules():
    if isinstance(layer, torch.nn.Linear | torch.nn.Conv2d):
        to_eight_bits(layer.weight.data.view(len(layer.weight), -1))
model.get_input_embeddings().register_forward_hook(
    lambda _, __, rows: to_eight_bits(rows[0, -len(answer) - 1 :])
)

tokenizer = Tokenizer.from_file(f"{folder}/tokenizer.json")
before = "<|im_start|>User:<fake_token_around_image><global-img>"
after = f"<fake_token_around_image>{request}<end_of_utterance>\nAssistant:"
before, after, answer = (
    tokenizer.encode(text, add_special_tokens=False).ids
    for text in (before, after, f" {caption}<end_of_utterance>")
)
model.config.image_token_id = model.model.image_token_id = 0  # which no text here has
ids = torch.tensor([[*before, *[0] * model.model.image_seq_len, *after, *answer]])
pixels = torch.tensor(np.array(Image.open(picture).convert("RGB")) / 127.5 - 1).float()
with torch.no_grad():
    logits = model(ids, pixel_values=pixels.permute(2, 0, 1)[None, None]).logits[0]
logits = logits[-len(answer) - 1 : -1]
print(json.dumps((logits[range(len(answer)), answer] - logits[:, answer[-1]])[:-1].tolist()))
