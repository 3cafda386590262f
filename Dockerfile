FROM python:3.11-slim AS build
RUN python -m venv /opt/incdbscan
COPY . /source
RUN /opt/incdbscan/bin/pip install --no-cache-dir "/source[registry,report]"

FROM python:3.11-slim
COPY --from=build /opt/incdbscan /opt/incdbscan
RUN useradd --create-home --uid 10001 incdbscan
USER 10001
WORKDIR /home/incdbscan
# Inside a container, only a published port is reachable, whatever address it listens on.
ENV PATH=/opt/incdbscan/bin:$PATH \
    NUMBA_CACHE_DIR=/home/incdbscan/.cache/numba \
    INCDBSCAN_METRICS_HOST=0.0.0.0
RUN python -c "import incdbscan; incdbscan.precompile()"
ENTRYPOINT ["incdbscan"]
CMD ["--help"]
