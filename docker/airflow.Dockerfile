# Airflow with recdq and its DAGs. Build from the repository's root:
#   docker build -f docker/airflow.Dockerfile -t recdq-airflow:0.2.0 .
ARG BASE=apache/airflow:3.3.2-python3.11

FROM ${BASE}
ARG DEVICE=cpu
ARG TORCH_INDEX=
USER root
RUN install -d -o 50000 -g 0 -m 775 /data
USER 50000:0

# Airflow's providers do not accept all of recdq's pins, so these apply only to what is new.
COPY --chown=50000:0 constraints.txt docker/install-torch.sh /tmp/source/
RUN pip list --format=freeze | sed 's/==.*/==/; s/[-_.]/./g; s/^/^/' > /tmp/source/present \
    && grep -vif /tmp/source/present /tmp/source/constraints.txt > /tmp/source/pins \
    && pip list --format=freeze | grep '^apache.airflow' >> /tmp/source/pins \
    && sh /tmp/source/install-torch.sh /tmp/source/pins
COPY --chown=50000:0 . /tmp/source
RUN pip install --no-cache-dir --constraint /tmp/source/pins '/tmp/source[airflow,dask,delta,iceberg,postgres]' \
    && rm -r /tmp/source
COPY --chown=50000:0 dags/ /opt/airflow/dags/

# Only /data, /tmp and Airflow's home are written, so the root file system can be read-only.
ENV NUMBA_CACHE_DIR=/tmp/numba MPLCONFIGDIR=/tmp/matplotlib XDG_CACHE_HOME=/tmp/cache
# GKE mounts the GPU's driver here, and leaves it to the image to look.
ENV LD_LIBRARY_PATH=${LD_LIBRARY_PATH:+$LD_LIBRARY_PATH:}/usr/local/nvidia/lib64
