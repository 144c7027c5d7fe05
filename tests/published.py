"""Very small models with random weights, in the files that their publishers use."""

import io
import json
import string
from pathlib import Path

import numpy as np
from safetensors.numpy import load_file, save_file
from sentencepiece import SentencePieceTrainer

from lyn_tf.data.scenes import scene

HALF = {"image_mean": [0.5] * 3, "image_std": [0.5] * 3, "resample": 3}
LETTERS = ["\N{LATIN CAPITAL LETTER G WITH DOT ABOVE}", *string.ascii_letters, *".?'"]  # a space


def _write(folder, config, shapes, seed, scale=1.0):
    rng, folder = np.random.default_rng(seed), Path(folder).absolute()
    folder.mkdir(parents=True, exist_ok=True)
    arrays = {name: rng.normal(0, scale, shape).astype("f") for name, shape in shapes.items()}
    save_file(arrays, folder / "model.safetensors")
    (folder / "config.json").write_text(json.dumps(config))
    return folder


def _with_biases(layers, size):
    weights = {f"{name}.weight": shape for name, shape in layers.items()}
    return weights | {f"{name}.bias": size(np.atleast_1d(shape)) for name, shape in layers.items()}


def write_deep_siglip(folder, depth=3, width=32):
    """Its image tower has 16 patches and `depth` blocks, with weights of a trained one's size."""
    folder, rng = Path(write_siglip(folder)), np.random.default_rng(0)
    sizes = {"hidden_size": width, "intermediate_size": width, "num_attention_heads": 2}
    config = json.loads((folder / "config.json").read_text())
    config["vision_config"] |= sizes | {"num_hidden_layers": depth, "image_size": 16}
    config["text_config"] |= sizes
    shapes = {}
    for name, array in load_file(folder / "model.safetensors").items():
        shape = [{4: width, 12: 3 * width}.get(side, side) for side in array.shape]
        shapes[name] = (width, 3, 4, 4) if len(shape) == 4 else shape
        if name.startswith("text_model.encoder"):
            block = name.replace("text", "vision").replace(".0.", ".{}.")
            shapes |= {block.format(number): shape for number in range(depth)}
    shapes["vision_model.embeddings.position_embedding.weight"] = (16, width)
    arrays = {
        name: rng.normal("norm" in name and "weight" in name, width**-0.5, shape).astype("f")
        for name, shape in sorted(shapes.items())
    }
    save_file(arrays, folder / "model.safetensors")
    (folder / "config.json").write_text(json.dumps(config))
    return str(folder)


def write_siglip(folder, seed=0, preprocessor=HALF, kind="siglip"):
    """Both towers are 4 wide."""
    sizes = {"hidden_size": 4, "intermediate_size": 4}
    sizes |= {"num_hidden_layers": 0, "num_attention_heads": 1}
    layers = {"embeddings.patch_embedding": (4, 3, 4, 4), "post_layernorm": 4, "head.layernorm": 4}
    layers |= {f"head.{name}": (4, 4) for name in ("attention.out_proj", "mlp.fc1", "mlp.fc2")}
    image = {"embeddings.position_embedding.weight": (4, 4), "head.probe": (1, 1, 4)}
    image |= {"head.attention.in_proj_weight": (12, 4), "head.attention.in_proj_bias": (12,)}
    image |= _with_biases(layers, lambda shape: 4)

    layers = {f"self_attn.{name}_proj": (4, 4) for name in ("q", "k", "v", "out")}
    layers |= {"mlp.fc1": (4, 4), "mlp.fc2": (4, 4), "layer_norm1": 4, "layer_norm2": 4}
    layers = {f"encoder.layers.0.{name}": shape for name, shape in layers.items()}
    text = _with_biases(layers | {"final_layer_norm": 4, "head": (4, 4)}, lambda shape: 4)
    text["embeddings.token_embedding.weight"] = (40, 4)
    text["embeddings.position_embedding.weight"] = (24, 4)

    config = {"model_type": kind, "vision_config": sizes | {"image_size": 8, "patch_size": 4}}
    config["text_config"] = sizes | {"num_hidden_layers": 1, "vocab_size": 40}
    config["text_config"]["max_position_embeddings"] = 24
    shapes = {f"vision_model.{name}": shape for name, shape in image.items()}
    folder = _write(folder, config, shapes | {f"text_model.{k}": s for k, s in text.items()}, seed)
    if preprocessor:
        (folder / "preprocessor_config.json").write_text(json.dumps(preprocessor))
    pieces, texts = io.BytesIO(), iter([string.ascii_lowercase, *scene("any").captions()])
    options = {"model_type": "char", "character_coverage": 1.0, "minloglevel": 2}
    SentencePieceTrainer.train(sentence_iterator=texts, model_writer=pieces, **options)
    (folder / "spiece.model").write_bytes(pieces.getvalue())
    settings = {"tokenizer_class": "SiglipTokenizer", "eos_token": "</s>", "pad_token": "</s>"}
    (folder / "tokenizer_config.json").write_text(json.dumps(settings))
    return str(folder)


def write_language_model(folder, kind="gpt2", seed=0):
    """It has two layers, and a token is a letter, perhaps after a space."""
    merges = [[LETTERS[0], letter] for letter in string.ascii_lowercase]
    tokens = ["<s>", *LETTERS, *map("".join, merges)]
    config = {"model_type": kind, "vocab_size": len(tokens), "bos_token_id": 0}
    if kind == "gpt2":
        config |= {"n_layer": 2, "n_head": 2, "n_embd": 8, "n_positions": 160}
        config |= {"layer_norm_epsilon": 1e-5, "resid_pdrop": 0.0}
        block = {"ln_1": 8, "ln_2": 8, "attn.c_attn": (8, 24), "attn.c_proj": (8, 8)}
        block |= {"mlp.c_fc": (8, 32), "mlp.c_proj": (32, 8)}
        layers = {f"h.{n}.{name}": shape for n in (0, 1) for name, shape in block.items()}
        shapes = _with_biases(layers | {"ln_f": 8}, lambda shape: shape[-1])
        shapes |= {"wte.weight": (len(tokens), 8), "wpe.weight": (160, 8)}
    else:
        config |= {"num_hidden_layers": 2, "hidden_size": 16, "intermediate_size": 12}
        config |= {"num_attention_heads": 4, "num_key_value_heads": 2, "rope_theta": 100}
        config |= {"rms_norm_eps": 1e-6, "tie_word_embeddings": True}
        block = {"input_layernorm": 16, "post_attention_layernorm": 16, "mlp.down_proj": (16, 12)}
        block |= {f"self_attn.{x}_proj": (16 if x in "qo" else 8, 16) for x in "qkvo"}
        block |= {"mlp.gate_proj": (12, 16), "mlp.up_proj": (12, 16)}
        layers = {f"layers.{n}.{name}": shape for n in (0, 1) for name, shape in block.items()}
        layers |= {"norm": 16, "embed_tokens": (len(tokens), 16)}
        shapes = {f"model.{name}.weight": shape for name, shape in layers.items()}
    folder = _write(folder, config, shapes, seed, scale=0.5)
    by_byte = {"type": "ByteLevel", "add_prefix_space": False, "trim_offsets": True}
    model = {"type": "BPE", "vocab": {t: n for n, t in enumerate(tokens)}, "merges": merges}
    tokenizer = {"version": "1.0", "added_tokens": [], "pre_tokenizer": by_byte, "model": model}
    (folder / "tokenizer.json").write_text(json.dumps(tokenizer))
    return str(folder)


def write_smolvlm(folder):
    """The Llama above, with an output layer of its own, and a tower that gives it four tokens."""
    tower = Path(write_deep_siglip(f"{folder}-tower", depth=1, width=8))
    folder, rng = Path(write_language_model(folder, "llama")), np.random.default_rng(1)
    tokenizer = json.loads((folder / "tokenizer.json").read_text())
    vocabulary = tokenizer["model"]["vocab"]
    for byte in ":-\N{LATIN CAPITAL LETTER C WITH DOT ABOVE}":
        vocabulary[byte] = len(vocabulary)
    names = ["<|im_start|>", "<fake_token_around_image>", "<global-img>", "<end_of_utterance>"]
    flags = dict.fromkeys(("single_word", "lstrip", "rstrip", "normalized"), False)
    tokenizer["added_tokens"] = [
        {"id": n, "content": name, "special": True} | flags
        for n, name in enumerate(names, len(vocabulary))
    ]
    (folder / "tokenizer.json").write_text(json.dumps(tokenizer))

    own, seeing = (load_file(each / "model.safetensors") for each in (folder, tower))
    arrays = {name.replace("model.", "model.text_model."): array for name, array in own.items()}
    arrays |= {f"model.{k}": v for k, v in seeing.items() if "vision" in k and "head" not in k}
    table = (len(vocabulary) + len(names), 16)
    shapes = {"model.text_model.embed_tokens.weight": table, "lm_head.weight": table}
    shapes["model.connector.modality_projection.proj.weight"] = (16, 32)
    arrays |= {name: rng.normal(0, 0.5, shape).astype("f") for name, shape in shapes.items()}
    save_file(arrays, folder / "model.safetensors")
    text, vision = (json.loads((each / "config.json").read_text()) for each in (folder, tower))
    text |= {"vocab_size": table[0], "tie_word_embeddings": False}
    config = {"model_type": "idefics3", "scale_factor": 2, "text_config": text, "pad_token_id": 0}
    config["vision_config"] = vision["vision_config"]
    (folder / "config.json").write_text(json.dumps(config))
    return str(folder)
