# The command line and the exporter. Build from the repository's root:
#   docker build -f docker/Dockerfile -t recdq:0.2.0 .
ARG BASE=python:3.11.13-slim-bookworm

FROM ${BASE} AS build
ARG DEVICE=cpu
ARG TORCH_INDEX=
RUN python -m venv /opt/recdq
ENV PATH=/opt/recdq/bin:$PATH
COPY constraints.txt docker/install-torch.sh /source/
RUN sh /source/install-torch.sh /source/constraints.txt
COPY . /source
RUN pip install --no-cache-dir --constraint /source/constraints.txt '/source[dask,delta,iceberg,postgres]'

FROM ${BASE}
# The same user and group as Airflow's image, so that both can write one store.
RUN useradd --uid 50000 --gid 0 --no-create-home --home-dir /tmp recdq \
    && install -d -o 50000 -g 0 -m 775 /data
COPY --from=build /opt/recdq /opt/recdq
# Only /data and /tmp are written, so the root file system can be read-only.
ENV PATH=/opt/recdq/bin:$PATH HOME=/tmp NUMBA_CACHE_DIR=/tmp/numba PYTHONUNBUFFERED=1
# GKE mounts the GPU's driver here, and leaves it to the image to look.
ENV LD_LIBRARY_PATH=${LD_LIBRARY_PATH:+$LD_LIBRARY_PATH:}/usr/local/nvidia/lib64
USER 50000:0
WORKDIR /data
EXPOSE 9464
ENTRYPOINT ["recdq"]
CMD ["--help"]
