"""What `lyn serve` adds to TF Serving's protocol: uploads, guards, the page, and finding models."""

import io
import json
import random
import shutil
import signal
import socket
import statistics
import threading
import zipfile
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from urllib.parse import urlsplit

import grpc
import numpy as np
import psutil
import pytest
from evaluation.reports.browsing import browser_page, fits
from helpers import TINY, write_scenes
from photographs import dng
from PIL import Image
from published import write_deep_siglip
from servers import ROOT, b64, lyn_serve
from serving.calling import (
    PICTURES,
    PREDICT,
    assert_same,
    called_directly,
    columns_of,
    outputs_of,
    over_grpc,
    predict_request,
    upload,
)
from serving.mutations import animated, saved
from tensorflow_serving.apis.prediction_service_pb2_grpc import PredictionServiceStub

from lyn_tf import Config, export, fit, load
from lyn_tf.app.cli import main
from lyn_tf.data.scenes import scene
from lyn_tf.serving.folders import ABOUT, models_at
from lyn_tf.serving.server.converting import converted
from lyn_tf.serving.server.limits import LARGEST_REQUEST, MOST_HELD, MOST_ROWS
from lyn_tf.serving.server.refusal import Refusal
from lyn_tf.serving.server.service import Service


def in_ci(test):
    return pytest.mark.slow(pytest.mark.ci(test))


def test_an_upload_may_be_any_picture_that_training_reads(ours, demo):
    image = Image.open(io.BytesIO(PICTURES[0])).convert("RGB")
    files = [saved(image, kind) for kind in ("HEIF", "AVIF", "TIFF", "JPEG")]
    files += [animated("WEBP"), dng(image)]
    found = columns_of(upload(ours, *files, b"<html>", files[0][:-200], PICTURES[1][:300]))
    assert found["captions"][:6] == [list(each.captions) for each in load(demo).predict(files)]
    assert found["problem"][:6] == [""] * 6 and "HEIC, AVIF or raw" in found["problem"][6]
    assert all("damaged" in problem for problem in found["problem"][7:])
    as_tf_serving = ours.post(PREDICT, json={"inputs": [b64(files[0])]}).json()["outputs"]
    assert "is not a JPEG" in as_tf_serving["problem"][0]


def test_a_picture_beyond_an_exports_limit_is_made_smaller_and_stays_upright():
    image, exif = Image.new("1", (6000, 5000)), Image.Exif()
    image.paste(1, (0, 0, 3000, 5000))
    exif[0x0112] = 6  # the white left half is the top
    file, reason = converted(saved(image, "PNG", exif=exif))
    small = np.asarray(Image.open(io.BytesIO(file)).convert("L"))
    assert not reason and max(small.shape) < 2048
    assert small[0].min() == 255 and small[-1].max() == 0


def test_an_upload_takes_a_signature_and_text_and_says_what_it_lacks(ours, direct):
    form = {"signature_name": "score", "caption": ["a red circle", "grün"]}
    wanted = direct("score", image=PICTURES[:2], caption=form["caption"])["score"]
    found = upload(ours, *PICTURES[:2], data=form).json()["predictions"]
    assert found == pytest.approx(wanted, abs=1e-3)
    for answer, message in [
        (upload(ours, PICTURES[0], data=form), "one field named caption for each image"),
        (upload(ours, PICTURES[0], data={"signature_name": "from_features"}), "as JSON"),
        (ours.post(PREDICT, files={"image": (None, "dog.jpg")}), "image=@dog.jpg"),
    ]:
        assert answer.status_code == 400 and message in answer.json()["error"]


def test_odd_requests_get_an_answer_or_a_short_error(ours):
    assert ours.post(PREDICT, json={"inputs": []}).json()["outputs"]["captions"] == []
    wrapped = {"b64": "\n".join(b64(PICTURES[0] + b"\0")["b64"].rstrip("="))}
    assert ours.post(PREDICT, json={"inputs": [wrapped]}).json()["outputs"]["problem"] == [""]
    floats = '{"signature_name": "from_features", "inputs": %s}'
    bodies = [floats % "[[[1]]]", floats % f"[{10**400}]", floats % ("[" * 500 + "]" * 500)]
    bodies += ["[" * 10**5, '{"inputs": ["\\ud800"]}', PICTURES[0], json.dumps(["x" * 10**6])]
    for body in [*bodies, '{"inputs": [""], "signature_name": "\\ud800"}', '{"inputs": [[""]]}']:
        answer = ours.post(PREDICT, data=body)
        assert answer.status_code == 400 and 0 < len(answer.json()["error"]) < 400, body[:50]


@pytest.mark.parametrize("asking", ["", "Expect: 100-continue\r\n"])
def test_too_large_a_body_is_refused_before_it_is_sent(ours, asking):
    head = f"POST {PREDICT} HTTP/1.1\r\nHost: localhost\r\n{asking}"
    with socket.create_connection(("127.0.0.1", ours.rest_port), timeout=60) as connection:
        connection.sendall(f"{head}Content-Length: {LARGEST_REQUEST}\r\n\r\n".encode())
        answer = connection.makefile("rb")
        assert answer.readline().split()[1] == b"413" and b"under 64 MiB" in answer.read()


def test_grpc_refuses_a_large_message_and_a_small_one_that_stands_for_a_huge_tensor(ours):
    filled = predict_request(signature="from_features", features=np.ones((1, 1, 1), np.float32))
    filled.inputs["features"].tensor_shape.dim[1].size = 2**31
    repeated = predict_request(image=[bytes(2**21)])
    repeated.inputs["image"].tensor_shape.dim[0].size = MOST_ROWS
    for request in (predict_request(image=[bytes(LARGEST_REQUEST)]), filled, repeated):
        with pytest.raises(grpc.RpcError) as raised:
            over_grpc(ours, request)
        assert raised.value.code() == grpc.StatusCode.RESOURCE_EXHAUSTED


def test_requests_together_may_hold_only_so_many_bytes_and_give_them_back():
    service = Service(None, None)
    with (
        service.room_for(MOST_HELD - 1),
        pytest.raises(Refusal, match="is full"),
        service.room_for(2),
    ):
        pass
    with service.room_for(MOST_HELD):
        pass


def test_by_default_only_this_machine_and_no_other_site_is_served(ours):
    sockets = psutil.Process(ours.process.pid).net_connections()
    bound = [each.laddr.ip for each in sockets if each.status == psutil.CONN_LISTEN]
    assert [address.removeprefix("::ffff:") for address in bound] == ["127.0.0.1"] * 2
    for headers in ({"Origin": "http://x.test"}, {"Host": "x.test"}):
        answer = upload(ours, PICTURES[0], headers=headers)
        assert answer.status_code == 403 and answer.json()["error"]


def test_a_model_is_named_after_its_folder():
    for folder in ("all/a/1", "all/a/10", "all/a/.draft", "all/2024/3", "copy"):
        (Path(folder) / ABOUT).parent.mkdir(parents=True)
        (Path(folder) / ABOUT).touch()

    def found(path):
        return {name: sorted(own) for name, own in models_at(Path(path)).items()}

    assert found("all") == {"a": [1, 10], "2024": [3]}
    assert found("all/a") == found("all/a/1/..") == {"a": [1, 10]}
    assert (found("all/a/10"), found("copy"), found("absent")) == ({"a": [10]}, {"copy": [1]}, {})


def test_what_cannot_be_served_is_said_in_one_line(tiny, demo, ours, capsys, monkeypatch):
    (shutil.copytree(demo, Path("broken")) / "1/saved_model.pb").write_bytes(b"")
    free = ["--rest-port", 0, "--grpc-port", 0]
    for words, message in [
        (["absent"], "holds no export"),
        ([tiny.run], "is a run"),
        (["broken", *free], "is damaged: write it again"),
        ([demo, "--rest-port", ours.rest_port], "give another --rest-port"),
        ([demo, "--rest-port", 0, "--grpc-port", ours.grpc_port], "give another --grpc-port"),
    ]:
        assert main(["serve", *map(str, words)]) == 2
        (line,) = capsys.readouterr().err.splitlines()
        assert message in line
    monkeypatch.setenv("LYN_TOKEN", "two words")
    assert main(["serve", str(demo)]) == 2 and "$LYN_TOKEN" in capsys.readouterr().err


@in_ci
@pytest.mark.parametrize(("flags", "chosen"), [(["--host", "0.0.0.0"], ""), ([], "my-token")])
def test_both_ports_need_the_token_beyond_loopback_or_once_it_is_set(demo, flags, chosen):
    request = predict_request(image=PICTURES[:1])
    with lyn_serve(demo, *flags, LYN_TOKEN=chosen) as server:
        token = chosen or urlsplit(server.link).query.removeprefix("token=")
        for wrong in ({}, {"authorization": "Bearer "}, {"authorization": f"Bearer {token}x"}):
            answer = upload(server, PICTURES[0], headers=wrong)
            assert answer.status_code == 401 and "Bearer" in answer.json()["error"]
            assert server.get("/v1/models/demo", headers=wrong).status_code == 401
            assert server.get("/", headers=wrong).status_code == 403
            with pytest.raises(grpc.RpcError) as raised:
                over_grpc(server, request, metadata=list(wrong.items()))
            assert raised.value.code() == grpc.StatusCode.UNAUTHENTICATED
        right = {"authorization": f"Bearer {token}"}
        found = outputs_of(over_grpc(server, request, metadata=list(right.items())))
        assert_same(columns_of(upload(server, PICTURES[0], headers=right)), found)
        assert_same(columns_of(upload(server, PICTURES[0], params={"token": token})), found)
        assert "Drop or paste" in server.get(f"/?token={token}").text
        server.process.send_signal(signal.SIGTERM)
        assert server.process.wait() == 0


@in_ci
def test_a_crowd_is_turned_away_and_those_let_in_are_answered(ours, direct):
    files = [scene(f"crowd {number}").draw() for number in range(MOST_ROWS)]
    body, together = json.dumps({"instances": list(map(b64, files))}), threading.Barrier(24)

    def ask(_):
        together.wait()
        return ours.post(PREDICT, data=body)

    answers, wanted = list(ThreadPoolExecutor(24).map(ask, range(24))), direct(image=files)
    assert {answer.status_code for answer in answers} == {200, 503}
    for answer in filter(None, answers):
        assert_same(columns_of(answer), wanted)


@in_ci
@pytest.mark.parametrize("device", ["desktop", "phone"])
def test_the_page_shows_the_answer_or_the_problem(ours, direct, device):
    with browser_page(device) as page:
        page.goto(ours.link)
        page.set_input_files("#file", {"name": "<b>.png", "mimeType": "", "buffer": PICTURES[0]})
        page.locator("#answer").wait_for()
        page.locator("canvas").wait_for()
        shown = page.locator("#labels td:first-child").all_text_contents()
        assert shown == direct(image=PICTURES[:1])["captions"][0]
        assert page.text_content("#name") == "<b>.png" and fits(page)
        dropped = page.evaluate_handle(
            "() => { let d = new DataTransfer(); d.items.add(new File(['x'], 'a.txt')); return d }"
        )
        page.dispatch_event("#drop", "drop", {"dataTransfer": dropped})
        page.get_by_text("a.txt: the file is not a JPEG").wait_for()
        assert page.locator("#answer").is_hidden()


@pytest.fixture(scope="module")
def shorter(tiny, tmp_path_factory):
    """Another model, whose lists have three captions and not four."""
    folder = tmp_path_factory.mktemp("shorter")
    return export(shutil.copytree(tiny.run, folder / "run"), folder / "export", beam_size=3)


@in_ci
def test_versions_and_models_come_and_go(tiny, shorter):
    def length(name="demo"):
        answer = upload(server, PICTURES[0], path=f"/v1/models/{name}:predict")
        return len(columns_of(answer)["captions"][0]) if answer else answer.status_code

    shutil.copytree(tiny.export, "models/demo/1")
    with lyn_serve("models") as server:
        half = shutil.copytree(shorter, Path("half"))
        (half / "variables/variables.index").unlink()
        half.rename("models/demo/2")
        server.wait_for("demo", 2, "END")
        assert length() == 4
        shutil.copy(shorter / "variables/variables.index", "models/demo/2/variables")
        server.wait_for("demo", 2)
        assert length() == 3 and server.states("demo") == {2: "AVAILABLE", 1: "END"}
        assert length("demo/versions/1") == 404

        Path("models/grün 2").mkdir()
        Path("models/demo/2").rename("models/grün 2/1")
        server.wait_for("demo", 1)
        server.wait_for("grün 2", 1)
        assert (length(), length("grün 2")) == (4, 3)
        shutil.rmtree("models/grün 2")
        server.wait_for("grün 2", 1, "END")
        assert (length(), length("grün 2")) == (4, 404)


@in_ci
def test_the_exports_of_earlier_releases_are_served_and_survive_bad_files():
    names, picture = (
        ["version-1", "version-2-export", "version-2-fine-tuned"],
        scene("frozen").draw(),
    )
    for name in names:
        with zipfile.ZipFile(ROOT / f"tests/stored/{name}.zip") as archive:
            archive.extractall(name)
        shutil.move(f"{name}/export", f"models/{name}")
    files = [picture, b"", animated("WEBP"), picture[:200]]
    with lyn_serve("models") as server:
        for name in names:
            label, score = json.loads(Path(name, "expected.json").read_bytes())["answers"]["export"]
            for found in (
                outputs_of(over_grpc(server, predict_request(name, image=files))),
                columns_of(upload(server, *files, path=f"/v1/models/{name}:predict")),
            ):
                labels = found.get("captions") or found["tags"]
                assert (labels[0][0], labels[1][0], labels[3][0]) == (label, "", "")
                scores = found.get("confidences") or found["scores"]
                assert scores[0][0] == pytest.approx(score, abs=1e-2)


@in_ci
def test_a_model_of_the_users_own_features_takes_any_number_of_regions():
    rng, captions = np.random.default_rng(0), write_scenes(Path("set"), 24)
    for name, texts in captions.items():
        Path("set", name).with_suffix(".txt").write_text(texts[0])
    np.savez("features.npz", **{name: rng.normal(size=(3, 5)).astype("f") for name in captions})
    settings = TINY | {"data": "set", "features": "features.npz", "method": "mle", "epochs": 1}
    fitted = fit(Config(**settings, out="run", export_to="demo"))
    sent = [rng.normal(size=(2, 1 + number % 3, 5)).astype("f") for number in range(12)]
    with lyn_serve("demo") as server:
        requests = [predict_request(features=rows) for rows in sent]
        answers = list(ThreadPoolExecutor(12).map(over_grpc, [server] * 12, requests))
        assert "takes pictures" in server.get("/").text
    direct = called_directly(fitted.export)
    for rows, answer in zip(sent, answers, strict=True):
        assert_same(outputs_of(answer), direct(features=rows))


@in_ci
def test_the_fast_encoder_answers_as_a_run_with_8_bit_products_does():
    encoder = write_deep_siglip("siglip")
    settings = {"task": "tags", "tune": False, "word_prior": False, "max_images": 32}
    settings |= {"encoder": encoder, "fast_encoder": True, "with_examples": True}
    fitted = fit(Config(**settings, out="run", export_to="demo"))
    quick, exact = (
        np.array([each.confidences for each in load("run", precision=how).predict(PICTURES)])
        for how in ("auto", "float32")
    )
    assert abs(quick - exact).max() > 1e-4
    shutil.rmtree(encoder)
    with lyn_serve(fitted.export, "--fast-encoder") as server:
        found = outputs_of(over_grpc(server, predict_request(image=[*PICTURES, b"?"])))
        assert server.post(PREDICT, json={"inputs": []}).json()["outputs"]["tags"] == []
    served = np.array(found["confidences"])[:3, : quick.shape[1]]
    assert abs(served - quick).max() < abs(quick - exact).max() / 5
    assert found["problem"][:3] == [""] * 3 and "is not a JPEG" in found["problem"][3]


@pytest.mark.slow
def test_ten_thousand_requests_across_a_new_version_lose_none_and_mix_up_none(tiny, shorter):
    """Thirty-two clients use JSON, uploads and gRPC by turns, and a tenth of the files are bad."""
    count, clients = 10_000, 32
    pictures = [scene(f"load {number}").draw() for number in range(200)]
    bad = [b"", b"<html>", pictures[0][:300], random.Random(0).randbytes(5000)]
    wanted = {4: called_directly(tiny.export)(image=pictures)}
    wanted[3] = called_directly(shorter)(image=pictures)
    assert len({round(scores[0], 3) for scores in wanted[4]["scores"]}) > 100
    shutil.copytree(tiny.export, "demo/1")
    shutil.copytree(shorter, "next")
    numbers, memory, lengths = iter(range(count)), {}, {}

    def ask(stub, way, file):
        if way == 0:
            return outputs_of(stub.Predict(predict_request(image=[file]), timeout=120))
        if way == 1:
            return columns_of(upload(server, file))
        return columns_of(server.post(PREDICT, json={"instances": [b64(file)]}))

    def client(_):
        seen = []
        with server.channel() as channel:
            for number in numbers:
                if number == count // 2:
                    Path("next").rename("demo/2")
                at, is_bad = number * 7 % len(pictures), number % 10 == 0
                file = bad[number // 10 % len(bad)] if is_bad else pictures[at]
                found = ask(PredictionServiceStub(channel), number % 3, file)
                lengths[number] = length = len(found["captions"][0])
                seen.append(length)
                if is_bad:
                    assert found["problem"][0] and not any(found["captions"][0])
                else:
                    assert_same(found, {key: [own[at]] for key, own in wanted[length].items()})
                if number % 50 == 0:
                    memory[number] = psutil.Process(server.process.pid).memory_info().rss / 2**20
        assert seen == sorted(seen, reverse=True)

    with lyn_serve("demo") as server:
        list(ThreadPoolExecutor(clients).map(client, range(clients)))
    tenths = [
        statistics.median(memory[number] for number in range(start, start + count // 10, 50))
        for start in range(0, count, count // 10)
    ]
    print("MiB in each tenth:", *map(round, tenths))
    print("Answers of the new version:", list(lengths.values()).count(3))
    assert len(lengths) == count and (lengths[count // 2 - clients], lengths[count - 1]) == (4, 3)
    assert tenths[4] < 1.05 * tenths[1] and tenths[9] < 1.2 * tenths[4]
