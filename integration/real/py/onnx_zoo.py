"""Converts many kinds of model, and compares each at several batch sizes with ONNX Runtime on single rows."""

import logging
import sys
import warnings
from pathlib import Path

import lightgbm
import numpy as np
import onnx
import onnxmltools
import onnxruntime
import pandas as pd
import pyarrow.parquet as pq
import xgboost
from common import worker
from onnxmltools.convert.common.data_types import FloatTensorType
from onnxruntime.quantization import quantize_dynamic
from skl2onnx import to_onnx
from sklearn import (
    cluster,
    compose,
    cross_decomposition,
    decomposition,
    discriminant_analysis,
    ensemble,
    gaussian_process,
    linear_model,
    mixture,
    multiclass,
    multioutput,
    naive_bayes,
    neighbors,
    neural_network,
    pipeline,
    preprocessing,
    svm,
    tree,
)

warnings.simplefilter("ignore")
logging.disable(logging.WARNING)
onnxruntime.set_default_logger_severity(4)
folder = Path(sys.argv[1])
X = np.random.default_rng(1).normal(size=(25, 4)).astype("float32")
VALUE, VALUES, CLASS, LABELS = X[:, 0], X[:, :3] * 2, np.digitize(X[:, 0], [-0.5, 0.5]), (X[:, :3] > 0) * 1
FRAME = pd.DataFrame(X, columns=list("abcd")).assign(city=np.array(["Oslo", "Bern", "Rome"], object)[CLASS])
OPSETS = {"": 17, "ai.onnx.ml": 3}
ARRAYS = {"zipmap": False}


def converted():
    networks = {"hidden_layer_sizes": (4,), "max_iter": 5}
    regressors = [
        linear_model.LinearRegression(),
        linear_model.Ridge(),
        linear_model.ElasticNet(0.1),
        tree.DecisionTreeRegressor(),
        ensemble.RandomForestRegressor(3),
        ensemble.ExtraTreesRegressor(3),
        neural_network.MLPRegressor(**networks),
        neighbors.KNeighborsRegressor(),
        cross_decomposition.PLSRegression(),
        gaussian_process.GaussianProcessRegressor(),
    ]
    single = [
        ensemble.AdaBoostRegressor(n_estimators=3),
        ensemble.GradientBoostingRegressor(n_estimators=3),
        ensemble.BaggingRegressor(n_estimators=3),
        svm.SVR(),
        cluster.KMeans(3),
        mixture.GaussianMixture(2),
        ensemble.IsolationForest(n_estimators=3),
        svm.OneClassSVM(),
        decomposition.PCA(3),
        preprocessing.PolynomialFeatures(),
    ]
    classifiers = [
        linear_model.LogisticRegression(),
        ensemble.RandomForestClassifier(3),
        ensemble.GradientBoostingClassifier(n_estimators=3),
        neural_network.MLPClassifier(**networks),
        neighbors.KNeighborsClassifier(),
        naive_bayes.GaussianNB(),
        discriminant_analysis.LinearDiscriminantAnalysis(),
        multiclass.OneVsRestClassifier(linear_model.LogisticRegression()),
    ]
    labelled = [
        ensemble.RandomForestClassifier(3),
        tree.DecisionTreeClassifier(),
        neural_network.MLPClassifier(**networks),
        neighbors.KNeighborsClassifier(),
    ]
    for name, models, target, options in [
        ("one target", regressors + single, VALUE, None),
        ("three targets", [*regressors, multioutput.MultiOutputRegressor(svm.SVR())], VALUES, None),
        ("text classes", [*classifiers, svm.SVC(), svm.LinearSVC()], np.array(["z", "B", "a"])[CLASS], None),
        ("two classes", classifiers, CLASS > 0, ARRAYS),
        ("three labels", labelled, LABELS, ARRAYS),
    ]:
        for m in models:
            yield f"{type(m).__name__}, {name}", to_onnx(m.fit(X, target), X[:1], target_opset=OPSETS, options=options)
    types = {"initial_types": [("X", FloatTensorType([None, 4]))]}
    small = {"n_estimators": 3, "verbose": -1, "min_child_samples": 3}
    for zipmap in [True, False]:
        m = lightgbm.LGBMClassifier(**small).fit(X, CLASS)
        yield f"LightGBM, zipmap={zipmap}", onnxmltools.convert_lightgbm(m, zipmap=zipmap, **types)
    yield "LightGBM", onnxmltools.convert_lightgbm(lightgbm.LGBMRegressor(**small).fit(X, VALUE), **types)
    yield "XGBoost, classes", onnxmltools.convert_xgboost(xgboost.XGBClassifier(n_estimators=3).fit(X, CLASS), **types)
    yield "XGBoost, targets", onnxmltools.convert_xgboost(xgboost.XGBRegressor(n_estimators=3).fit(X, VALUES), **types)

    one_row = to_onnx(linear_model.LogisticRegression().fit(X, CLASS), X[:1], target_opset=OPSETS)
    one_row.graph.input[0].type.tensor_type.shape.dim[0].dim_value = 1
    yield "a fixed batch of one", one_row
    axes = onnx.helper.make_tensor("axes", onnx.TensorProto.INT64, [1], [1])
    nodes = [
        onnx.helper.make_node("ReduceSum", ["X", "axes"], ["sum"]),
        onnx.helper.make_node("Squeeze", ["sum"], ["y"]),
    ]
    x, y = (
        onnx.helper.make_tensor_value_info(n, onnx.TensorProto.FLOAT, s) for n, s in [("X", [None, 4]), ("y", None)]
    )
    graph = onnx.helper.make_graph(nodes, "squeezed", [x], [y], [axes])
    yield "squeezed", onnx.helper.make_model(graph, opset_imports=[onnx.helper.make_opsetid("", 17)], ir_version=9)
    # This takes no made-up row, as its encoder refuses an unknown city.
    columns = compose.make_column_transformer((preprocessing.OneHotEncoder(), ["city"]), remainder="passthrough")
    steps = pipeline.make_pipeline(columns, neural_network.MLPRegressor(**networks)).fit(FRAME, VALUES)
    yield "a pipeline", to_onnx(steps, FRAME[:1], target_opset=OPSETS)


def quantized():
    network = to_onnx(neural_network.MLPRegressor(hidden_layer_sizes=(16,)).fit(X, VALUE), X[:1], target_opset=OPSETS)
    del network.opset_import[:]
    network.opset_import.extend(onnx.helper.make_opsetid(*opset) for opset in OPSETS.items())
    quantize_dynamic(network, folder / "quantized.onnx")
    return onnx.load(folder / "quantized.onnx")


def flat(value):
    if isinstance(value, list) and isinstance(value[0], dict):
        value = [value[0][key] for key in sorted(value[0])]
    return np.ravel(value)


def differences(graph, sizes):
    path, out = folder / "m.onnx", folder / "out.parquet"
    path.write_bytes(graph.SerializeToString())
    session = onnxruntime.InferenceSession(path)
    names = [tensor.name for tensor in session.get_inputs()]
    feeds = [{n: X[[row]] if n == "X" else FRAME.loc[[row], [n]].to_numpy() for n in names} for row in range(len(X))]
    wants = [session.run(None, feed) for feed in feeds]
    flags = ["--onnx-library", Path(onnxruntime.__file__).parent, *(["--features", "a,b,c,d"] * (names == ["X"]))]
    types = set()
    for size in sizes:
        done = worker("score", folder / "in.parquet", "--model", path, "-o", out, *flags, *size, ok=(0, 1, 3))
        if done.returncode:
            yield f"{size}: {done.stderr[-300:]}"
            return
        result = pq.read_table(out)
        types.add(str(result.schema.types))
        for i, output in enumerate(session.get_outputs()):
            got = np.array([flat(value) for value in result[output.name].to_pylist()])
            want = np.array([flat(row[i]) for row in wants])
            alike = np.array_equal if want.dtype.kind in "OU" else lambda a, b: np.allclose(a, b, 1e-3, 1e-3)
            if got.shape != want.shape or not alike(got, want):
                yield f"{size}: {output.name} differs"
    if len(types) > 1:
        yield f"the types depend on the batch: {types}"


FRAME.to_parquet(folder / "in.parquet")
wrong, count = [], 0
for label, graph in converted():
    sizes = [[]] if "fixed batch" in label else [[], *(["--max-batch-size", size] for size in [1, 2, 3])]
    wrong += [f"{label} {fault}" for fault in differences(graph, sizes)]
    count += 1
wrong += differences(quantized(), [[]])
assert list(differences(quantized(), [["--max-batch-size", 25]])), "the quantized model should couple its rows"
print(count, "models")
assert not wrong, "\n".join(wrong)
