# A Dataflow worker image with beam_prep's dependencies at the driver's versions, so that workers
# install nothing but the package itself, which each job sends along. In the driver's environment:
#
#   python -m beam_prep._runners.wheel > deploy/requirements.txt
#   docker build --platform linux/amd64 --build-arg PYTHON=3.11 --build-arg BEAM=2.78.0 \
#       --tag IMAGE deploy
#
# PYTHON and BEAM must be the driver's. The platform is the workers', which on an Arm laptop is not
# Docker's default. The list covers both clouds, and Albumentations if the driver has it.
ARG PYTHON=3.11
ARG BEAM=2.78.0
FROM apache/beam_python${PYTHON}_sdk:${BEAM}

COPY requirements.txt /tmp/requirements.txt
RUN pip install --no-cache-dir --requirement /tmp/requirements.txt

# Dataflow starts a process for each core, which leaves a library's own threads nothing to do.
ENV OMP_NUM_THREADS=1 OPENBLAS_NUM_THREADS=1 RAYON_NUM_THREADS=1
