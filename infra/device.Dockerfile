# The base package and one runtime. From the checkout:
#   docker build -f infra/device.Dockerfile --build-arg RUNTIME=tflite -t edgeship-device .
ARG BASE=python:3.11-slim-bookworm
FROM ${BASE} AS build

ARG RUNTIME=onnx
COPY pyproject.toml requirements.lock README.md LICENSE /src/
COPY edgeship /src/edgeship
RUN python3 -m venv /opt/edgeship && /opt/edgeship/bin/pip install --no-cache-dir -c /src/requirements.lock "/src[${RUNTIME}]"

FROM ${BASE}
COPY --from=build /opt/edgeship /opt/edgeship
RUN useradd --create-home --uid 1000 edgeship && install -d -o 1000 /engine
ENV PATH=/opt/edgeship/bin:$PATH
USER 1000
WORKDIR /home/edgeship
VOLUME /engine
ENTRYPOINT ["edgeship"]
