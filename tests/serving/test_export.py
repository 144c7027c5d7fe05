import io
import json
import re
import shutil
from pathlib import Path

import numpy as np
import pytest
import tensorflow as tf
import yaml
from google.protobuf import descriptor_pb2, descriptor_pool, message_factory, text_format
from google.protobuf import wrappers_pb2 as wrappers
from helpers import load_as_exported
from PIL import Image
from servers import NO_SERVER, STOCK, b64, meta_graph, through_c_api, through_server
from serving.mutations import animated, mutated, saved
from tensorflow_serving.apis.prediction_log_pb2 import PredictionLog
from tensorflow_serving.config.model_server_config_pb2 import ModelServerConfig

from lyn_tf import LynError, export, load
from lyn_tf.data import Example
from lyn_tf.data.scenes import scene
from lyn_tf.methods.training_index import load_projection
from lyn_tf.pretrained.encoding import source_of
from lyn_tf.pretrained.headers import DAMAGED, TOO_LARGE, UNKNOWN, UNSUPPORTED
from lyn_tf.runs import Run
from lyn_tf.serving.export import current_export, plain_path
from lyn_tf.serving.folders import ABOUT, WARM_UP
from lyn_tf.serving.server import limits

SIGNATURES = {"serving_default", "from_features", "encode", "embed", "score"}


def awkward_images():
    """A phone's rotated photograph, and a drawing whose background is transparent black."""
    picture, exif = Image.open(io.BytesIO(scene("awkward").draw())), Image.Exif()
    exif[0x0112] = 6
    pixels = np.array(picture.convert("RGBA"))
    pixels[(pixels == 255).all(-1)] = 0
    return [
        saved(picture.resize((900, 1200)).rotate(90, expand=True), "JPEG", exif=exif),
        saved(Image.fromarray(pixels), "PNG"),
    ]


@pytest.mark.parametrize("server", [through_c_api, pytest.param(through_server, marks=NO_SERVER)])
def test_every_signature_answers_as_the_run_does(tiny, server):
    images = awkward_images() + [scene(f"new {number}").draw() for number in range(30)]
    expected, run = load_as_exported(tiny).predict(images), Run(tiny)
    examples = [Example(str(n), "", (), lambda data=data: data) for n, data in enumerate(images)]
    features = source_of(run).fresh(examples, "float32").features
    rows = np.stack([features.load(image) for image in range(3)]).astype(float)
    spans = [(0, 1), (0, 3), (0, 32), *((start, start + 3) for start in range(16))]
    broken = [images[2], b"", images[0][:700], images[3], b"<html>"]
    texts = [*expected[0].captions, "zebra " * 300]

    features_in, encoded, embedded, scored, mixed, hopeless, *answers = server(
        tiny.export,
        [
            ("from_features", {"features": rows.tolist()}),
            ("encode", {"image": list(map(b64, images[:3]))}),
            ("embed", {"image": [*map(b64, images[:3]), b64(b"no image")]}),
            ("score", {"image": [b64(images[0])] * len(texts), "caption": texts}),
            ("serving_default", {"image": list(map(b64, broken))}),
            ("serving_default", {"image": [b64(b"no image")]}),
            *(("serving_default", {"image": list(map(b64, images[a:b]))}) for a, b in spans),
        ],
        alone=9,
    )
    for (start, end), answer in zip([(0, 3), *spans], [features_in, *answers], strict=True):
        assert answer["captions"] == [list(each.captions) for each in expected[start:end]]
        scores = [each.scores for each in expected[start:end]]
        np.testing.assert_allclose(answer["scores"], scores, atol=1e-3)
    np.testing.assert_allclose(encoded["features"], rows, atol=1e-3)
    np.testing.assert_allclose(
        embedded["embedding"][:3], load_projection(run)(rows[:, 0]), atol=1e-3
    )
    assert not any(embedded["embedding"][3])
    np.testing.assert_allclose(scored["score"], [*expected[0].scores, -1e9], atol=1e-3)
    nothing, second, third = [""] * 4, list(expected[2].captions), list(expected[3].captions)
    assert mixed["captions"] == [second, nothing, nothing, third, nothing]
    assert hopeless == {"captions": [nothing], "scores": [[-1e9] * 4], "problem": [UNKNOWN]}
    assert mixed["problem"] == ["", UNKNOWN, DAMAGED, "", UNKNOWN]


def test_the_export_survives_whatever_it_is_sent(tiny):
    """It runs in a child process. `benchmarks/fuzz.py` sends more, and checks time and memory."""
    white = saved(Image.new("RGB", (64, 64), "white"), "PNG")
    sound, files = [scene("sound").draw(), white], list(mutated(400))
    batches = [[animated("WEBP"), saved(Image.new("1", (9_000, 9_000)), "PNG")]]
    batches += [files[start : start + 40] for start in range(0, len(files), 40)]
    requests = [[], sound, *(sound + batch for batch in batches)]
    empty, alone, *answers = through_c_api(
        tiny.export, [("serving_default", {"image": list(map(b64, each))}) for each in requests]
    )
    assert empty == {"captions": [], "scores": [], "problem": []}
    assert alone["problem"] == ["", ""] and all(captions[0] for captions in alone["captions"])
    assert answers[0]["problem"][2:] == [UNSUPPORTED, TOO_LARGE]
    for answer in answers:
        assert answer["captions"][:2] == alone["captions"]
        np.testing.assert_allclose(answer["scores"][:2], alone["scores"], atol=1e-4)
        assert [not row[0] for row in answer["captions"]] == list(map(bool, answer["problem"]))


def test_a_damaged_or_an_older_export_is_named_and_is_not_current(tiny):
    digest, about = (
        Run(tiny).as_exported().model_digest(),
        json.loads((tiny.export / ABOUT).read_bytes()),
    )
    graph = (tiny.export / "saved_model.pb").read_bytes()
    damages = [("saved_model.pb", graph[:1000]), ("variables/variables.data-00000-of-00001", b"")]
    damages += [(ABOUT, b"[]"), (ABOUT, json.dumps(about | {"files": {}}).encode())]
    for number, (name, data) in enumerate(damages):
        version = Path(shutil.copytree(tiny.export, f"{number}/1"))
        assert current_export(version.parent, digest) == version
        (version / name).write_bytes(data)
        assert current_export(version.parent, digest) is None
        with pytest.raises(LynError, match="is damaged: write it again"):
            load(version)
    (version / ABOUT).write_text(json.dumps(about | {"version": 1}))
    assert current_export(version.parent, digest) is None


def test_the_servers_list_names_the_models_that_exist(tiny):
    for name in ("first", "second"):
        shutil.copytree(tiny.export, f"saved_models/{name}/1")
    Path("saved_models/models.config").write_text(
        'model_config_list { config { name: "demo" base_path: "/models/demo" } '
        'config { name: "mine" base_path: "/models/first" } }'
    )
    export(tiny, "saved_models/second")
    written = text_format.Parse(Path("saved_models/models.config").read_text(), ModelServerConfig())
    listed = [(model.name, model.base_path) for model in written.model_config_list.config]
    assert listed == [("mine", "/models/first"), ("second", "/models/second")]


def test_each_folder_of_exports_holds_what_its_compose_file_needs(tiny):
    for folder in ("saved_models/first", "elsewhere/mine"):
        shutil.copytree(tiny.export, f"{folder}/1")
    Path("elsewhere/mine/batching.config").write_text("# changed")
    for folder in ("saved_models/first", "elsewhere/mine"):
        export(tiny, folder)
    for folder, name in [
        ("saved_models", "first"),
        ("saved_models/first", "first"),
        ("elsewhere/mine", "mine"),
    ]:
        service = yaml.safe_load(Path(folder, "compose.yaml").read_text())["services"]["serving"]
        assert service["volumes"] == [".:/models:ro"]
        listed, batching = (
            Path(folder, file)
            for file in re.findall(r"=/models/(\S+)", " ".join(service["command"]))
        )
        (model,) = text_format.Parse(
            listed.read_text(), ModelServerConfig()
        ).model_config_list.config
        assert model.name == name and batching.is_file()
        assert Path(model.base_path.replace("/models", folder), "1/saved_model.pb").is_file()
    assert batching.read_text() == "# changed" and not [*Path("elsewhere").glob("*.*")]


def test_the_graph_holds_only_stock_ops_and_every_tensor_is_batched(tiny):
    graph = meta_graph(tiny.export)
    functions = graph.graph_def.library.function
    nodes = [*graph.graph_def.node, *(node for each in functions for node in each.node_def)]
    ops = {node.op for node in nodes}
    assert "DecodeJpeg" in ops and all(hasattr(tf.raw_ops, op) for op in ops)
    assert not [op for op in ops if re.search("PyFunc|Xla|Scann|HashTable|Generator", op)]
    assert not any(node.device for node in nodes if "CPU" not in node.device.upper())
    assert {name for name in graph.signature_def if name[0] != "_"} == SIGNATURES
    for name in SIGNATURES:
        signature = graph.signature_def[name]
        for key, info in [*signature.inputs.items(), *signature.outputs.items()]:
            assert info.tensor_shape.dim[0].size == -1 and not key.endswith("_bytes"), (name, key)


def test_each_weight_is_stored_once(tiny):
    with plain_path(tiny.export) as folder:
        reader = tf.train.load_checkpoint(f"{folder}/variables/variables")
        stored = [reader.get_tensor(name) for name in reader.get_variable_to_shape_map()]
    for name, array in Run(tiny).best().items():
        if name.startswith(("averaged", "projection")):
            assert sum(np.array_equal(array, each) for each in stored) == 1, name


def test_the_warm_up_requests_parse_and_run(tiny):
    with plain_path(tiny.export) as folder:
        model = tf.saved_model.load(folder)
        records = [record.numpy() for record in tf.data.TFRecordDataset(f"{folder}/{WARM_UP}")]
    requests = [PredictionLog.FromString(record).predict_log.request for record in records]
    assert {request.model_spec.signature_name for request in requests} == SIGNATURES
    for request in requests:
        inputs = {key: tf.constant(tf.make_ndarray(value)) for key, value in request.inputs.items()}
        outputs = model.signatures[request.model_spec.signature_name](**inputs)
        assert list(outputs.pop("problem", [b""])) == [b""]
        assert all(len(value) == 1 and value.numpy().any() for value in outputs.values())
        empty = {key: value[:0] for key, value in inputs.items()}
        outputs = model.signatures[request.model_spec.signature_name](**empty)
        assert {len(value) for value in outputs.values()} == {0}
    white = model.signatures["encode"](tf.constant([saved(Image.new("L", (9, 9), 255), "PNG")]))
    assert model.signatures["from_features"](**white)["captions"][0, 0] != ""
    assert model.signatures["from_features"](white["features"][:, :0])["problem"][0] != ""


def test_the_card_tells_the_data_the_settings_the_scores_and_the_call(tiny):
    card = (tiny.export / "README.md").read_text("utf-8")
    own = json.loads((tiny.run / "eval/val-export/metrics.json").read_bytes())
    wanted = ["training images: 48", "units=16", f"{own['cider']:.4f}", "curl"]
    assert all(part in card for part in wanted) and str(tiny.run.parent.parent) not in card
    assert "serving_default(image: string[B]) -> captions: string[B, 4]" in card


def batching_parameters():
    """tensorflow-serving-api lacks this message, so the fields that we use are declared here."""
    pool, kinds = descriptor_pool.DescriptorPool(), descriptor_pb2.FieldDescriptorProto
    pool.AddSerializedFile(wrappers.DESCRIPTOR.serialized_pb)
    file = descriptor_pb2.FileDescriptorProto(name="b.proto", dependency=[wrappers.DESCRIPTOR.name])
    fields = file.message_type.add(name="Batching").field
    names = ("max_batch_size", "batch_timeout_micros", "max_enqueued_batches", "num_batch_threads")
    for number, name in enumerate(names, 1):
        fields.add(name=name, number=number, type_name=".google.protobuf.Int64Value")
    fields.add(name="pad_variable_length_inputs", number=7, type=kinds.TYPE_BOOL)
    fields.add(
        name="enable_large_batch_splitting", number=8, type_name=".google.protobuf.BoolValue"
    )
    fields.add(name="max_execution_batch_size", number=9, type_name=".google.protobuf.Int64Value")
    pool.Add(file)
    return message_factory.GetMessageClass(pool.FindMessageTypeByName("Batching"))()


def test_the_configurations_parse_and_agree():
    folder = STOCK
    batching = text_format.Parse((folder / "batching.config").read_text(), batching_parameters())
    assert batching.max_batch_size.value >= 32 and not batching.pad_variable_length_inputs
    # The server refuses a split request that its empty queue cannot hold.
    queued = batching.max_enqueued_batches.value * batching.max_execution_batch_size.value
    assert batching.enable_large_batch_splitting.value and queued == batching.max_batch_size.value
    assert (queued, batching.max_execution_batch_size.value, batching.num_batch_threads.value) == (
        limits.MOST_ROWS,
        limits.BATCH_ROWS,
        limits.WORKERS,
    )
    assert "restart: unless-stopped" in (folder / "compose.yaml").read_text()
    named = re.findall(r"=/models/(\S+)", (folder / "compose.yaml").read_text())
    assert named == ["models.config", "batching.config"]
