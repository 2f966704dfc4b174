# From the repository's root: docker build -f deploy/Dockerfile -t gh-stream .
FROM python:3.11-slim AS build
# Compose asks for "[games]", which the demo needs.
ARG EXTRAS=""
WORKDIR /source
COPY pyproject.toml constraints.txt README.md ./
COPY docs/alerts.md docs/alerts.md
COPY schemas schemas
COPY gh_stream gh_stream
RUN python -m venv /opt/gh-stream \
    && /opt/gh-stream/bin/pip install --no-cache-dir -c constraints.txt ".${EXTRAS}"

FROM python:3.11-slim
RUN useradd --uid 10001 --no-create-home gh-stream && install -d -o gh-stream /data
COPY --from=build /opt/gh-stream /opt/gh-stream
# Off loopback, `serve` and `worker` start only with GH_STREAM_TOKEN or --no-token.
ENV PATH=/opt/gh-stream/bin:$PATH \
    GH_STREAM_HOST=0.0.0.0 \
    GH_STREAM_DATA_DIR=/data/store \
    XDG_CACHE_HOME=/data/cache \
    OPENBLAS_NUM_THREADS=1
USER 10001
WORKDIR /data
VOLUME /data
EXPOSE 8700
ENTRYPOINT ["gh-stream"]
CMD ["serve"]
