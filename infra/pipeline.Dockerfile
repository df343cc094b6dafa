# The image of the Kubeflow tasks. From the checkout: docker build -f infra/pipeline.Dockerfile -t edgeship:0.1.0 .
ARG BASE=python:3.11-slim-bookworm
FROM ${BASE}

ENV PATH=/opt/edgeship/bin:$PATH VIRTUAL_ENV=/opt/edgeship UV_NO_CACHE=1 UV_COMPILE_BYTECODE=1
RUN python3 -m venv /opt/edgeship && pip install --no-cache-dir uv

# The dependencies change less often than the code, and so come first.
# For a GPU node: --build-arg MORE="tensorflow[and-cuda] tensorrt cuda-bindings"
ARG MORE=""
COPY pyproject.toml requirements.lock /src/
RUN cd /src && uv pip install -c requirements.lock -r pyproject.toml --extra pipeline ${MORE}
COPY README.md LICENSE /src/
COPY edgeship /src/edgeship
RUN uv pip install --no-deps /src && rm -r /src

RUN useradd --create-home --uid 1000 edgeship
USER 1000
WORKDIR /home/edgeship
# So that training needs no way out of the cluster.
RUN python -c "from huggingface_hub import hf_hub_download as get; get('timm/mobilenetv4_conv_small.e2400_r224_in1k', 'model.safetensors')"
CMD ["edgeship", "--help"]
