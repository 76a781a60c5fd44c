"""Checks images against Pillow. Usage: pixels FOLDER, resnet MODEL FOLDER, or triton HTTP GRPC REPOSITORY FOLDER"""

import io
import json
import os
import sys
from pathlib import Path

import matplotlib.cbook
import numpy as np
import onnx
import onnxruntime
import pyarrow as pa
import sklearn.datasets
from common import score, worker
from onnx import helper
from PIL import Image, ImageOps

os.environ["VIRTUAL_ENV"] = sys.prefix
PATHS = [*sklearn.datasets.load_sample_images().filenames, matplotlib.cbook.get_sample_data("grace_hopper.jpg", False)]
REAL = {Path(path).name: Path(path).read_bytes() for path in PATHS}
MEAN, DEVIATION = np.array([0.485, 0.456, 0.406]), np.array([0.229, 0.224, 0.225])
# What undoes the turn that each orientation asks for.
STORED = {2: 0, 3: 3, 4: 1, 5: 5, 6: 2, 7: 6, 8: 4}


def save(picture, name, orientation=None, **options):
    if orientation:
        options["exif"] = Image.Exif()
        options["exif"][0x0112] = orientation
        picture = picture.transpose(STORED[orientation])
    file = io.BytesIO()
    picture.save(file, Image.registered_extensions()[Path(name).suffix], **options)
    return name, file.getvalue()


def kinds_of(data):
    photo = Image.open(io.BytesIO(data))
    faded = photo.copy()
    faded.putalpha(Image.linear_gradient("L").resize(photo.size))
    yield save(photo, "plain.png")
    yield save(photo.convert("L"), "grey.png")
    yield save(photo.convert("L"), "grey.jpg")
    yield save(faded, "faded.png")
    yield save(photo, "turned.jpg", 6, quality=90)
    yield save(faded.convert("LA"), "faded-grey.png")
    yield save(photo.quantize(), "palette.png", transparency=3)
    yield save(photo, "progressive.jpg", progressive=True)
    yield save(photo, "full-colour.jpg", subsampling=0)
    yield save(photo.convert("CMYK"), "print.jpg")
    yield save(faded, "lossless.webp", lossless=True, exact=True, method=0)
    yield save(photo, "lossy.webp", method=0)
    yield save(faded, "faded.webp", method=0)
    yield save(photo, "turned.webp", 8, method=0)
    yield save(photo.resize((31, 57)), "small.png")
    yield save(Image.fromarray(np.tile(photo, (3, 2, 1))[:1200]), "large.jpg", quality=90)
    for orientation in STORED:
        yield save(photo, f"turned-{orientation}.png", orientation, compress_level=1)


def upright(data):
    return ImageOps.exif_transpose(Image.open(io.BytesIO(data))).convert("RGB")


def cropped(picture, cover, size, resample):
    short = min(picture.size)
    picture = picture.resize([cover * side // short for side in picture.size], resample)
    left, top = ((side - size) // 2 for side in picture.size)
    return picture.crop((left, top, left + size, top + size))


def write_copier(path, shape, kind=onnx.TensorProto.FLOAT):
    tensors = [helper.make_tensor_value_info(name, kind, ["n", *shape]) for name in ("pixel_values", "y")]
    graph = helper.make_graph([helper.make_node("Identity", ["pixel_values"], ["y"])], "copy", tensors[:1], tensors[1:])
    onnx.save(helper.make_model(graph, ir_version=8, opset_imports=[helper.make_opsetid("", 17)]), path)
    return path


def values_of(result, shape):
    column = result["y"].combine_chunks()
    for _ in shape:
        column = column.flatten()
    return column.to_numpy().astype(float).reshape(-1, *shape)


def pixels(folder):
    files = dict(kinds_of(REAL["china.jpg"])) | REAL
    table = pa.table({"name": list(files), "photo": list(files.values())})
    pictures = [upright(data) for data in files.values()]

    def check(label, got, want):
        """Takes both as pixel values."""
        for ending, (mean, largest) in {"png": (0.4, 6), "jpg": (1, 40), "webp": (1.2, 40)}.items():
            gaps = [abs(a - np.asarray(b)) for name, a, b in zip(files, got, want, strict=True) if ending in name]
            means = [gap.mean() for gap in gaps]
            print(f"{label}, {ending}: mean {max(means):.2f}, largest {np.max(gaps):.0f}")
            assert max(means) <= mean and np.max(gaps) <= largest, (label, ending, means)

    model = folder / "open"
    model.mkdir()
    write_copier(model / "model.onnx", ["channels", "height", "width"])

    def through_file(settings, size, kind="resnet"):
        (model / "preprocessor_config.json").write_text(json.dumps(settings))
        (model / "config.json").write_text(json.dumps({"model_type": kind}))
        return values_of(score(table, folder, "--model", model), [3, size, size]).transpose(0, 2, 3, 1)

    scale = {"image_mean": list(MEAN), "image_std": list(DEVIATION)}
    resnet = {"feature_extractor_type": "ConvNextFeatureExtractor", "size": 224, "crop_pct": 0.875, "resample": 3}
    got = through_file(resnet | scale, 224)
    check("as ResNet", (got * DEVIATION + MEAN) * 255, [cropped(p, 256, 224, Image.BICUBIC) for p in pictures])
    got = through_file({"size": 96, "image_mean": [0.5] * 3, "image_std": [0.5] * 3}, 96, "vit")
    check("as ViT", (got + 1) * 127.5, [p.resize((96, 96), Image.BILINEAR) for p in pictures])
    got = through_file(
        {"size": {"shortest_edge": 99}, "crop_size": {"height": 64, "width": 64}, "do_normalize": False}, 64
    )
    check("as CLIP", got * 255, [cropped(p, 99, 64, Image.BILINEAR) for p in pictures])
    for settings, why in (
        ({"size": 96} | scale, "squashed or cropped"),
        (resnet, "--image-scale"),
        ({"do_pad": 1}, "do_pad"),
    ):
        (model / "preprocessor_config.json").write_text(json.dumps(settings))
        (model / "config.json").write_text("{}")
        assert why in worker("check", folder / "in.arrows", "--model", model, ok=(1,)).stderr, why

    grey = write_copier(folder / "grey.onnx", [60, 80, 1], onnx.TensorProto.UINT8)
    got = values_of(score(table, folder, "--model", grey, "--image-fit", "squash"), [60, 80, 1])[..., 0]
    check("grey", got, [p.convert("L").resize((80, 60), Image.BILINEAR) for p in pictures])
    raw = score(pa.table({"pixel_values": [bytes(range(80)) * 60]}), folder, "--model", grey)
    assert (values_of(raw, [60, 80, 1])[..., 0] == np.arange(80)).all()
    bad_rows(folder)


def bad_rows(folder):
    model = write_copier(folder / "small.onnx", [3, 8, 8])
    flags = ["--model", model, "--image-fit", "crop", "--image-scale", "unit"]
    good = REAL["flower.jpg"]
    _, huge = save(Image.new("1", (20_000, 20_000)), "huge.png")
    _, thread = save(Image.new("1", (1, 6_000_000)), "thread.png")
    rows = [(good, None), (good[:9000], "damaged"), (b"<html>", "no JPEG"), (b"", "no JPEG"), (None, "no image")]
    rows += [(huge, "20000 by 20000"), (thread, "--memory"), (good, None)]
    # As Hugging Face's datasets store them.
    structs = [data if data is None else {"bytes": data, "path": "a.jpg"} for data, _ in rows]
    result = score(pa.table({"id": range(len(rows)), "image": structs}), folder, *flags, ok=(3,))
    for (_, why), row in zip(rows, result.to_pylist(), strict=True):
        assert why in row["_error"] if why else row["y"] == result["y"][0].as_py() and not row["_error"], (why, row)
    assert "--image-fit" in worker("score", folder / "in.arrows", "--model", model, ok=(1,)).stderr

    root = folder / "photos"
    (root / "sub").mkdir(parents=True)
    for path in root / "sub" / "a b.jpg", folder / "outside.jpg":
        path.write_bytes(good)
    (root / "link.jpg").symlink_to(folder / "outside.jpg")
    os.mkfifo(root / "pipe.jpg")
    paths = {"sub/a b.jpg": None, str(root / "sub/a b.jpg"): None, "gone.jpg": "no such file", "link.jpg": "escapes"}
    paths |= dict.fromkeys(["../outside.jpg", str(folder / "outside.jpg"), "http://127.0.0.1:1/a.jpg"], "not below")
    paths |= {"pipe.jpg": "no plain file", "sub": "no plain file"}
    by_path = score(pa.table({"path": list(paths)}), folder, *flags, "--files", f"path={root}", ok=(3,))
    for row in by_path.to_pylist():
        why = paths[row["path"]]
        assert why in row["_error"] if why else row["y"] == result["y"][0].as_py(), row

    (folder / "m.py").write_text("def size(frame):\n    return [len(file) for file in frame['path']]\n")
    function = ["--model", f"python:{folder}/m.py:size", "--features", "path", "--files", f"path={root}"]
    sizes = score(by_path.select(["path"]), folder, *function, ok=(3,))
    assert sizes["prediction"].to_pylist() == [None if why else len(good) for why in paths.values()], sizes
    assert sizes["path"].to_pylist() == list(paths)


def resnet(model, folder):
    files = dict(REAL)
    for photo, data in REAL.items():
        files |= {f"{photo} as {name}": kind for _, (name, kind) in zip(range(5), kinds_of(data), strict=False)}
    result = score(
        pa.table({"name": list(files), "photo": list(files.values())}), folder, "--model", model, "--add", "top"
    )
    session = onnxruntime.InferenceSession(model / "onnx/model.onnx")
    labels = json.loads((model / "config.json").read_text())["id2label"]
    gaps = {"png": 0, "jpg": 0}
    for row in result.to_pylist():
        picture = np.asarray(cropped(upright(files[row["name"]]), 256, 224, Image.BICUBIC))
        values = ((picture / 255 - MEAN) / DEVIATION).transpose(2, 0, 1)[None].astype("f")
        logits, own = session.run(None, {"pixel_values": values})[0][0], np.array(row["logits"])
        want, got = (np.exp(x) / np.exp(x).sum() for x in (logits, own))
        assert row["top_classes"][0]["class"] == labels[str(want.argmax())], (row["name"], row["top_classes"])
        np.testing.assert_allclose([top["score"] for top in row["top_classes"]], np.sort(got)[:-6:-1], rtol=1e-6)
        gaps[row["name"][-3:]] = max(gaps[row["name"][-3:]], abs(want - got).max())
    print(len(files), "photos; the largest change of a probability:", gaps)
    assert result["top_classes"][0][0]["class"].as_py() == "palace"
    assert gaps["png"] < 0.005 and gaps["jpg"] < 0.1


def triton(http, grpc, repository, folder):
    root = folder / "photos"
    root.mkdir(exist_ok=True)
    files = REAL | dict(
        kind for _, kind in zip(range(9), kinds_of(REAL["flower.jpg"]), strict=False) if "grey" not in kind[0]
    )
    for name, data in files.items():
        (root / name).write_bytes(data)
    labels = (repository / "photos/labels.txt").read_text().splitlines()
    table = pa.table({"path": [*files, "gone.jpg"]})
    flags = ["--files", f"path={root}", "--image-fit", "squash", "--image-scale", "inception", "--add", "top,class"]
    for model in f"grpc://{grpc}/photos", f"http://{http}/v2/models/photos":
        *rows, gone = score(table, folder, "--model", model, *flags, "--top", 20, ok=(3,)).to_pylist()
        assert "gone.jpg" in gone["_error"] and gone["top_classes"] is None
        for row in rows:
            picture = np.asarray(upright(files[row["path"]]).resize((299, 299), Image.BILINEAR)) / 127.5 - 1
            want = picture[:298, :298].reshape(2, 149, 2, 149, 3).mean(axis=(1, 3)).ravel()
            np.testing.assert_allclose(row["scores"], want, atol=0.005)
            best = np.argsort(-np.array(row["scores"]), kind="stable")
            assert row["top_classes"] == [{"class": labels[at], "score": row["scores"][at]} for at in best], row
            assert row["predicted_class"] == labels[best[0]]

        sizes = score(table, folder, "--model", model.replace("photos", "sizes"), *flags[:2], ok=(3,))
        assert sizes["size"].to_pylist() == [*map(len, files.values()), None], sizes

    (folder / "own.txt").write_text("\n".join("aabcdefghijk"), "utf-8-sig")
    own = score(table[:1], folder, "--model", model, *flags, "--classes", f"@{folder}/own.txt", "--logits").to_pylist()[
        0
    ]
    shares = np.exp(own["scores"]) / np.exp(own["scores"]).sum()
    assert own["predicted_class"] == "aabcdefghijk"[shares.argmax()]
    np.testing.assert_allclose(own["top_classes"][0]["score"], shares.max())


match sys.argv[1:]:
    case ["triton", http, grpc, *folders]:
        triton(http, grpc, *map(Path, folders))
    case [name, *folders]:
        {"pixels": pixels, "resnet": resnet}[name](*map(Path, folders))
