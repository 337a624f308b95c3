FROM python:3.11-slim AS build
WORKDIR /source
RUN python -m venv /opt/agent-reach
ENV PATH=/opt/agent-reach/bin:$PATH PIP_NO_CACHE_DIR=1

# PyPI's torch for Linux is a CUDA build of several GB.
COPY requirements.lock .
RUN pip install --no-deps --index-url https://download.pytorch.org/whl/cpu \
    "$(grep '^torch==' requirements.lock)+cpu"

COPY . .
RUN pip install --constraint requirements.lock '.[server]'

FROM python:3.11-slim
RUN useradd --uid 10001 --user-group --home-dir /data reach \
    && install --directory --owner reach --group reach /data /cache
COPY --from=build /opt/agent-reach /opt/agent-reach
ENV PATH=/opt/agent-reach/bin:$PATH XDG_DATA_HOME=/data XDG_CACHE_HOME=/cache AGENT_REACH_HOST=0.0.0.0
USER 10001:10001
EXPOSE 7400-7403
ENTRYPOINT ["agent-reach"]
CMD ["--help"]
