FROM python:3.11-slim AS build
WORKDIR /src
COPY pyproject.toml constraints.txt README.md ./
COPY extender extender
RUN python -m venv /opt/venv
RUN /opt/venv/bin/pip install --no-cache-dir --constraint constraints.txt .

FROM python:3.11-slim
COPY --from=build /opt/venv /opt/venv
# Under a read-only root only /dev/shm is writable. A kubeconfig's embedded keys become files there.
ENV PATH=/opt/venv/bin:$PATH TMPDIR=/dev/shm
USER 65532:65532
ENTRYPOINT ["volume-extender"]
CMD ["serve"]
