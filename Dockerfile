FROM python:3.11-slim AS build
WORKDIR /src
COPY pyproject.toml constraints.txt README.md ./
COPY extender extender
RUN python -m venv --without-pip /opt/venv
RUN python -m pip --python /opt/venv/bin/python install --no-cache-dir --constraint constraints.txt .

FROM python:3.11-slim
COPY --from=build /opt/venv /opt/venv
# Under a read-only root only /dev/shm is writable, and a client key is loaded through a file.
ENV PATH=/opt/venv/bin:$PATH TMPDIR=/dev/shm
# Under the interpreter lock, a heap for each thread buys no speed, and each keeps its own holes.
ENV MALLOC_ARENA_MAX=1
USER 65532:65532
ENTRYPOINT ["volume-extender"]
CMD ["serve"]
