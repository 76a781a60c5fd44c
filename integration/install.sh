#!/usr/bin/env bash
# Installs the real programs that the tests and benchmarks run against, each in
# a folder of its own below VOLLEY_TOOLS (default .tools). Needs Go, Python 3.11
# with its shared library, git's whole history, micromamba and apt.
#
# Usage: integration/install.sh [TOOL...]
set -euo pipefail
cd "$(dirname "$0")/.."
tools=${VOLLEY_TOOLS:-$PWD/.tools}
mkdir -p "$tools/bin"

# uv installs several times as fast as pip.
pip_install() {
  if [ ! -x "$tools/uv/bin/uv" ]; then
    "${PYTHON:-python3}" -m venv "$tools/uv"
    "$tools/uv/bin/pip" install --quiet --disable-pip-version-check uv==0.13.15
  fi
  "$tools/uv/bin/uv" pip install --quiet --system-certs --python "$tools/$1/bin/python" "${@:2}"
}

python_env() {
  "${PYTHON:-python3}" -m venv "$tools/$1"
  pip_install "$1" -r "integration/requirements/$1.txt"
}

# Its own requirements would add a plotting library.
add_catboost() { pip_install "$1" --no-deps catboost==1.2.10 six==1.17.0; }

install_python() {
  python_env python
  add_catboost python
  # Its own requirements would hold huggingface_hub back.
  pip_install python --no-deps tokenizers==0.22.2
}

install_nats() { go build -o "$tools/bin/nats-server" github.com/nats-io/nats-server/v2; }

install_mlserver() {
  python_env mlserver
  add_catboost mlserver
  # Their own requirements would add XGBoost's GPU libraries, and all of MLflow.
  pip_install mlserver --no-deps mlserver-sklearn==1.7.1 mlserver-xgboost==1.7.1 mlserver-mlflow==1.7.1
}

install_mlserver_1_6() { python_env mlserver-1.6; }

install_kserve() { python_env kserve; }

install_ray() { python_env ray; }

install_onedal() { python_env onedal; }

install_drivers() { python_env drivers; }

# The PyTriton wheel holds a whole tritonserver with its Python backend.
install_triton() {
  python_env triton
  local server=$tools/triton/lib/python3.11/site-packages/pytriton/tritonserver
  # The old file may be a link into uv's cache.
  cp --remove-destination "$server/python_backend_stubs/3.11/triton_python_backend_stub" "$server/backends/python/"
  chmod +x "$server/backends/python/triton_python_backend_stub" "$server/bin/tritonserver"
}

install_bentoml() { python_env bentoml; }

download() { HF_HUB_DISABLE_TELEMETRY=1 "$tools/python/bin/hf" download --quiet "$@" >/dev/null; }

# The folder is laid out as sentence-transformers' own repository is. The cache is for hf: names.
install_minilm() {
  download Xenova/all-MiniLM-L6-v2 onnx/model.onnx tokenizer.json tokenizer_config.json config.json --cache-dir "$tools/hub"
  download sentence-transformers/all-MiniLM-L6-v2 tokenizer.json tokenizer_config.json config.json modules.json \
    sentence_bert_config.json 1_Pooling/config.json --local-dir "$tools/minilm"
  # The mark of a download that lacks nothing, as the worker would leave it.
  local cached=$tools/hub/models--Xenova--all-MiniLM-L6-v2
  touch "$cached/.volley-$(cat "$cached/refs/main")"
  cp -rL "$tools"/hub/models--Xenova--all-MiniLM-L6-v2/snapshots/*/onnx "$tools/minilm"
}

# These have no ONNX file on every mirror of the hub, so their graphs are written here.
as_onnx() {
  for file in model.safetensors config.json "${@:3}"; do
    download "$2" "$file" --local-dir "$tools/$1"
  done
  "$tools/python/bin/python" integration/models/write_onnx.py "$tools/$1"
  rm "$tools/$1/model.safetensors"
}

install_graphs() {
  as_onnx resnet microsoft/resnet-50 preprocessor_config.json
  as_onnx reranker cross-encoder/ms-marco-MiniLM-L6-v2 tokenizer.json tokenizer_config.json
  as_onnx e5 intfloat/e5-small-v2 tokenizer.json modules.json sentence_bert_config.json 1_Pooling/config.json
}

install_tokenizers() {
  for model in google-bert/bert-base-multilingual-cased sentence-transformers/all-mpnet-base-v2 FacebookAI/roberta-base \
    HuggingFaceTB/SmolLM2-135M-Instruct FacebookAI/xlm-roberta-base google-t5/t5-small; do
    download "$model" tokenizer.json --local-dir "$tools/tokenizers/${model#*/}"
  done
}

# The last release, from this repository's own history.
install_release() {
  rm -rf "$tools/release"
  mkdir -p "$tools/release/source"
  git archive 804fe27 | tar -x -C "$tools/release/source"
  go build -C "$tools/release/source" -buildvcs=false -o ../worker ./cmd/worker
}

install_nats_cli() { GOBIN=$tools/bin go install github.com/nats-io/natscli/nats@v0.5.0; }

install_nats_oldest() { GOBIN=$tools/nats-oldest go install github.com/nats-io/nats-server/v2@v2.10.29; }

conda_env() { micromamba create --quiet --yes --prefix "$tools/$1" --channel conda-forge "${@:2}" >/dev/null; }

install_lint() { conda_env lint golangci-lint=2.12.2; }

install_pgvector() { conda_env pgvector postgresql pgvector; }

install_llama() {
  conda_env llama 'llama.cpp=9222=cpu*'
  for model in sentence-transformers/all-MiniLM-L6-v2 HuggingFaceTB/SmolLM2-135M-Instruct; do
    # One at a time, as a mirror of the hub may have the files and not their list.
    for file in model.safetensors config.json tokenizer.json tokenizer_config.json; do
      download "$model" "$file" --local-dir "$tools/llama/weights"
    done
    "$tools/python/bin/python" integration/models/write_gguf.py "$tools/llama/weights" "$tools/llama/${model#*/}.gguf"
    rm -r "$tools/llama/weights"
  done
}

install_s3() { conda_env s3 seaweedfs; }

install_deploy() { conda_env deploy kubernetes-helm docker-compose; }

# Unpacked, not installed, so that no service starts.
debian_packages() {
  mkdir -p "$tools/$1"
  (cd "$tools/$1" && apt-get download -qq "${@:2}" && for deb in *.deb; do dpkg -x "$deb" . && rm "$deb"; done)
}

install_debian() { debian_packages debian prometheus postgresql-15; }

install_pgbouncer() { debian_packages pgbouncer pgbouncer libc-ares2 libevent-2.1-7; }

# The first converts the image, and the second unpacks it.
install_image_tools() { conda_env skopeo skopeo && debian_packages umoci umoci; }

install_qemu() { debian_packages qemu qemu-user-static; }

# Those that Go builds come last. By then, tests that run beside this script have compiled their libraries.
[ $# -gt 0 ] || set -- python mlserver mlserver-1.6 kserve triton bentoml minilm graphs tokenizers pgvector llama s3 \
  deploy debian pgbouncer image-tools nats-oldest nats-cli nats release
for tool in "$@"; do
  echo "installing $tool"
  "install_${tool//[-.]/_}"
done
